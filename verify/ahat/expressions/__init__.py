"""The arithmetic in n, i and N with which a model states its padding, rounds and position embedding."""

"""Results, written out."""

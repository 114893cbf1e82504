"""A model checker for hand-written transformers."""

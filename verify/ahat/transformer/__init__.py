"""Weights, their file, and the class that a model is in."""

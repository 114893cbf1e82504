"""Bundled constructions."""

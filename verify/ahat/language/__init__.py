"""The language in which constructions are written."""

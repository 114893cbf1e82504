"""Claims about the bundled constructions."""

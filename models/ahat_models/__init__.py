"""Bundled constructions. docs/architecture.md says which file has which."""

"""Terms, and the languages in which claims are written."""

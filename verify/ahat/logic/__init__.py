"""Terms, and the formulas in which claims are written."""

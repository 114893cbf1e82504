"""What weights, formulas and claims mean. It referees every engine, and imports nothing else of ahat."""

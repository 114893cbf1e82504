"""Regular languages: automata, and regular expressions as automata."""

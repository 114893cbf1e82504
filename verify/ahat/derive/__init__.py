"""From weights to terms."""

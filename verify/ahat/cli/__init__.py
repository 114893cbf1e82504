"""The ahat command."""

"""Writes certificates. Nothing here is trusted: the kernel checks the result from the start."""

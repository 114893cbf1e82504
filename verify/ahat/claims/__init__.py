"""What is claimed about a model, and how the reference judges a claim on one word."""

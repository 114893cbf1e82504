"""What a certificate is checked by: a small logic, and weights and claims stated in it."""

"""The exact batch engine, and dense PyTorch."""

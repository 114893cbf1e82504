"""The prover for every length."""

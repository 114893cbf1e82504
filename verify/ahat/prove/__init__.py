"""The prover for all inputs of one length."""

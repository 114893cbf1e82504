"""Proofs for all words of one length."""

"""Lemma 1 and Proposition 1 of "Exact Expressive Power of Transformers with Padding": unmasked to causal."""

from ahat_models.causal.decoder import to_causal

__all__ = ["to_causal"]

"""Any tree of loops as the one loop of Definition 4 in "Exact Expressive Power of Transformers with Padding"."""

from ahat_models.merging.merger import Merged, merge_loops

__all__ = ["Merged", "merge_loops"]

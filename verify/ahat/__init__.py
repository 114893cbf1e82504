"""A model checker for hand-written transformers.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that the command starts quickly.
"""

import lazy_loader

from ahat import wording as _wording

_wording.install()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Best-arm identification in non-stationary linear bandits.

The public names are listed in ``__init__.pyi`` and load on first use, so importing the package is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

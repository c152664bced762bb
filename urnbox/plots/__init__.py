"""Figures. Each call returns a matplotlib ``Figure`` and leaves matplotlib's global state alone."""

import lazy_loader

# Names load on first use, from the list in __init__.pyi, so that the report never imports ArviZ.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

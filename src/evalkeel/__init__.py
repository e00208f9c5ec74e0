"""Tells a team whether its LLM got worse, why, and on which cases."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so the command line and pytest start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

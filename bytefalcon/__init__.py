"""ByteFalcon: small private models that rewrite text the way your examples do."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bytefalcon.errors import UserError

if TYPE_CHECKING:
    from bytefalcon.api import cycle, learn
    from bytefalcon.rewriting.rewriter import Rewriter

__all__ = ["Rewriter", "UserError", "cycle", "learn"]
__version__ = "0.1.0"

_HOMES = {"Rewriter": "bytefalcon.rewriting.rewriter", "cycle": "bytefalcon.api", "learn": "bytefalcon.api"}


def __getattr__(name: str) -> Any:
    """These import much, and most commands should start without it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bytefalcon' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

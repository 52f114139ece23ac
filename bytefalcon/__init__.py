"""ByteFalcon: small private models that rewrite text the way your examples do."""

from typing import TYPE_CHECKING, Any

from bytefalcon.errors import UserError

if TYPE_CHECKING:
    from bytefalcon.inference.rewriter import Rewriter

__all__ = ["Rewriter", "UserError"]


def __getattr__(name: str) -> Any:
    """`Rewriter` needs torch, and most commands should start without it."""
    if name != "Rewriter":
        raise AttributeError(f"module 'bytefalcon' has no attribute {name!r}")
    from bytefalcon.inference.rewriter import Rewriter

    return Rewriter

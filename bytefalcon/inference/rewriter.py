"""Programs import `Rewriter` from here."""

from bytefalcon.rewriting.rewriter import Rewriter

__all__ = ["Rewriter"]

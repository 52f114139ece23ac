"""Text as arrays of numbers. Saved models depend on every detail here. Exports carry this file."""

import numpy as np

END = "\udfff"  # Follows a text, so that there is a place to add to it. No real text holds a lone surrogate.
SYMBOLS = 256


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def symbols(text: str) -> np.ndarray:
    """A byte for each character, so that the last eight written fit in one integer. END's is zero."""
    codes = code_points(text).astype(np.uint64)
    return np.where(codes < 128, codes, 128 + codes % 127) * (codes != ord(END))

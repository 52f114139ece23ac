"""Long arrays of numbers as strings, so that they fit in a JSON file and load at once."""

import base64
import zlib

import numpy as np


def to_text(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(values.astype(dtype).tobytes(), 1)).decode()


def from_text(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)

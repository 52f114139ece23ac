"""Whole documents: which of their text is prose, and which paragraphs of two versions belong together."""

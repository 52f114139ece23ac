"""Scores, always beside those of leaving the text alone and of a lookup table."""

"""Scores, always beside those of leaving the text alone."""

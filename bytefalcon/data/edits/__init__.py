"""Text as pieces, and a rewrite as one edit for each piece."""

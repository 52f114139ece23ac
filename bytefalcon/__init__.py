"""ByteFalcon: small private models that rewrite text the way your examples do."""

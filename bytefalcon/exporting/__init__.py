"""A model in a folder that runs without this package."""

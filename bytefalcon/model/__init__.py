"""The three kinds of model, the blocks they share, and their form on disk."""

"""Records on their way from an inbox to a batch. Nothing here imports torch."""

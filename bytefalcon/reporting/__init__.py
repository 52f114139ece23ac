"""What a run did, for its owner. Nothing here imports torch."""

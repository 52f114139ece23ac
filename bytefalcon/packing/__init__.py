"""The tokenizer, and the corpus as ids that training can map. Nothing here imports torch."""

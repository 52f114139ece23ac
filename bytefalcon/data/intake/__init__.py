"""Everything between a user's file and the corpus."""

"""The word model, by which every kind that has several candidates for a word ranks them."""

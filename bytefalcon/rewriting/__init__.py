"""Using a model of any kind: chunks, the threshold, and files in and out."""

"""Where `Rewriter` was first published. It is now in `bytefalcon.rewriting`."""

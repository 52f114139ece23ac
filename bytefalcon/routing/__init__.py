"""Which task each pair of columns in a file belongs to, for taking it in and for filling it."""

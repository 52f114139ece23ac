"""A module for each file format, with its reader and its writer, and finding the columns that hold examples."""

"""What the tests share, and the scripts that make fixtures."""

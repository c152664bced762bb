"""What the public functions return: fits, comparisons and checks, with their tables and files."""

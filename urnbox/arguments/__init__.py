"""The arguments of the public functions: declared once, checked, and put on record."""

"""The public functions that simulate studies on a design."""

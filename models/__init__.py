"""Tasks, choice rules, populations and the PyMC graphs that join them."""

"""What follows from a posterior: summaries, effects, predictive checks and prior sensitivity."""

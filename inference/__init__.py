"""Samplers, maximum likelihood, scores and simulation studies. Nothing here knows a task by name."""

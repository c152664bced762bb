"""Experiments on simulated studies, and the running of their replicates."""

"""Simulated studies that ship with the package."""

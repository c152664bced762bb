"""The largest tasks that can be read. This module imports nothing, so that options can be checked quickly."""

MAX_BOXES = 100
MAX_BALLS = 1000

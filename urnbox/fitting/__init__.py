"""From trials and a model to a ``Fit``."""

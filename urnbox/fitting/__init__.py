"""From trials and a model to a ``Fit``."""

from urnbox.fitting.fits import Settings, fit_model, take_sampler

__all__ = ["Settings", "fit_model", "take_sampler"]

"""What predictive checks draw of a task's outcomes: histograms, and means along an axis."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """Points along an axis, to each of which some trials or steps contribute.

    ``place`` and ``height`` broadcast to (any leading axes of the outcome) × trial × step.
    """

    values: np.ndarray  # the points of the axis
    place: np.ndarray  # the point to which each step contributes
    height: np.ndarray  # from 0 to 1, to be averaged at each point; NaN where a step does not count
    is_histogram: bool = False  # then the curve is each point's share of the steps that count

    def heights(self) -> np.ndarray:
        """Give the curve of all trials together; NaN at a point to which nothing contributes."""
        counted = np.isfinite(self.height)
        place = np.broadcast_to(self.place, counted.shape)[counted]
        total, count = (np.bincount(place, own, self.values.size) for own in (self.height[counted], None))
        return total / (count.sum() if self.is_histogram else np.where(count > 0, count, np.nan))


def histogram(values: np.ndarray, place: np.ndarray, counted: np.ndarray) -> Curve:
    return Curve(values, np.where(counted, place, 0), np.where(counted, 1.0, np.nan), is_histogram=True)


def binned_means(x: np.ndarray, height: np.ndarray, most: int = 30) -> Curve:
    """Average ``height`` at each value of ``x``. Many distinct values are binned, at the bins' means."""
    values, place = np.unique(x.ravel().round(9), return_inverse=True)
    place = place * min(values.size, most) // values.size
    return Curve(
        (np.bincount(place, x.ravel()) / np.bincount(place)).round(9), place.reshape(x.shape), height
    )

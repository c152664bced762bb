"""Measure how often 90% intervals hold the true parameter, on the design of Skogvang (2021).

Run as ``python benchmarks/interval_coverage.py [PEOPLE]``. A withheld interval counts as a miss.
"""

import sys

import numpy as np
import pandas as pd
from thesis_study import simulate

import urnbox
from urnbox.frequentist.fits import mle
from urnbox.results.likelihood_tables import mle_and_posterior

METHODS = {"percentile": "boot_", "profile": "", "posterior": "posterior_"}


def main(people: int = 1000) -> None:
    data, truth = simulate(people, seed=0)
    estimates = mle(data, "softmax", bootstrap=1000, seed=0)
    posterior = urnbox.fit(data, "softmax:unpooled", seed=0).summary
    true = truth.reset_index().melt("participant", var_name="parameter", value_name="true")
    table = mle_and_posterior(estimates, posterior).merge(true)
    shares = {}
    for method, prefix in METHODS.items():
        lower, upper = table[f"{prefix}lower"], table[f"{prefix}upper"]
        shares["covers", method] = (lower <= table["true"]) & (table["true"] <= upper)
        shares["unbounded", method] = np.isinf(lower) | np.isinf(upper)
    shares["withheld", "percentile"] = table["boot_lower"].isna()
    by = [table["condition"], table["parameter"]]
    print((100 * pd.DataFrame(shares).groupby(by, sort=False).mean()).sort_index(axis=1).round(1).to_string())
    print(f"Per cent of {people} people; the standard error near 90 is {100 * np.sqrt(0.09 / people):.1f}.")
    print(f"The posterior's largest R-hat is {posterior['r_hat'].max():.3f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

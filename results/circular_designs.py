"""Which designs identify the loops of circular inference? All studies are simulated.

Each person is estimated alone, by maximum likelihood, so that no prior or population helps.

python results/circular_designs.py [REPLICATES]
"""

import sys
from typing import Any

import pandas as pd
from trust import WORK, save

import urnbox

POPULATION = {
    **{"median_w_prior": 0.85, "median_w_evidence": 0.85, "median_a_prior": 0.5, "median_a_evidence": 0.5},
    **{
        f"sigma_{name}": 0.7
        for name in ("logit_w_prior", "logit_w_evidence", "log_a_prior", "log_a_evidence")
    },
}
HABITS = dict.fromkeys(("stay", "lapse", "coarse", "midpoint", "rounding", "tens"), 0)
REPORTS: dict[str, Any] = {"scale": "0,100", "fix": HABITS}
NOISE = {"median_noise": 0.3, "sigma_log_noise": 0.3}


def urns(priors: tuple[float, ...], ratio: float, trials: int) -> pd.DataFrame:
    """Cross some priors with every sample of four balls, and repeat that up to a number of trials."""
    rows = [{"prior": prior, "n_blue": blue} for prior in priors for blue in range(5)]
    return pd.DataFrame(rows).assign(p_h1=ratio, p_h2=1 - ratio, n_balls=4, count=trials // len(rows))


WIDE, NARROW = (0.1, 0.3, 0.5, 0.7, 0.9), (0.4, 0.6)
DESIGNS = {
    "100 choices, wide": (urns(WIDE, 0.7, 100), False),
    "100 reports, even prior": (urns((0.5,), 0.7, 100), True),
    "100 reports, narrow": (urns(NARROW, 0.55, 100), True),
    "25 reports, wide": (urns(WIDE, 0.7, 25), True),
    "100 reports, wide": (urns(WIDE, 0.7, 100), True),
}


def recovered(name: str, replicates: int) -> pd.DataFrame:
    design, has_reports = DESIGNS[name]
    values = POPULATION | NOISE if has_reports else POPULATION
    if design["prior"].eq(0.5).all():
        values = {key: value for key, value in values.items() if not key.endswith("a_prior")}
    options = REPORTS if has_reports else {}
    out = WORK / "circular" / name.replace(",", "").replace(" ", "_")
    table = urnbox.recover(
        design, "circular", set=values, method="mle", replicates=replicates, out=out, **options
    ).table
    columns = ["parameter", "correlation", "coverage", "median_abs_error", "replicates", "no_estimate"]
    return table.loc[table["correlation"].notna(), columns].assign(design=name)[["design", *columns]]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 3
    save(pd.concat(recovered(name, count) for name in DESIGNS), "circular")

"""Tiny simulated studies, made without urnbox."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

URN_RULES = ("bayes", "base_rate_neglect", "weighting", "grether", "saturating", "circular")
SEQUENCE_RULES = ("weighted_bayes", "anchored", "asymmetric", "asymmetric_bayes", "disconfirming", "hgf")
STOPPING_RULES = (
    *("random", "softmax", "net_cost", "rising_cost", "costed_bayes", "impatience", "urgency"),
    *("threshold", "leaky_threshold", "fixed_sample", "collapsing"),
)


QUICK_RULES = ("bayes", "weighting", "softmax", "costed_bayes", "leaky_threshold", "anchored", "own")
"""Between them, these use every path of the compiled code."""


def slow_unless_quick(rule):
    """Each rule takes seconds to compile for each use, so the quick tests try most rules in one way only."""
    return () if rule.removesuffix("+lapse") in QUICK_RULES else pytest.mark.slow


def in_ci_unless_quick(rule):
    return [pytest.mark.slow, pytest.mark.ci] if slow_unless_quick(rule) else []


def urn_study(gamma=(0.5, 0.7, 0.9, 1.2), trials=20, seed=0, p0=0.4, priors=(0.3, 0.6)):
    """One person for each slope."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(len(gamma)), trials)
    prior, blue, slope = rng.choice(priors, who.size), rng.integers(5, size=who.size), np.array(gamma)[who]
    x = slope * (logit(prior) + (2 * blue - 4) * logit(0.7)) + (1 - slope) * logit(p0)
    return pd.DataFrame(
        {"participant": [f"p{k}" for k in who], "prior": prior, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 4}
        | {"n_blue": blue, "choice": (rng.random(who.size) < expit(x)).astype(int)}
    )


def stopping_study(task="box", people=3, trials=6, seed=0, size=5, limited=1):
    """People who stop at random and mostly name the leading colour. Limited trials can be stopped."""
    rng, rows = np.random.default_rng(seed), []
    for who in np.repeat(np.arange(people), trials):
        sequence = "".join(rng.choice(["R", "B"], size))
        while 2 * sequence.count("R") == size:
            sequence = "".join(rng.choice(["R", "B"], size))
        limit = rng.integers(1, size) if limited else np.nan
        draws = rng.integers(task == "beads", size + 1)
        choice = "BR"[int(2 * sequence[:draws].count("R") - draws + rng.normal() > 0)]
        draws, choice = (limit, "") if draws > limit else (draws, choice)
        rows.append((f"p{who}", limited, limit, sequence, draws, choice))
    table = pd.DataFrame(
        rows, columns=["participant", "limited", "stop_after", "sequence", "draws", "choice"]
    )
    return table.assign(n_boxes=size) if task == "box" else table.assign(ratio=0.8, max_draws=size)


def report_study(people=3, trials=2, seed=0):
    """People who report the Bayesian posterior with noise, on a scale of seven points."""
    rng, rows = np.random.default_rng(seed), []
    for who, trial in np.ndindex(people, trials):
        signs = rng.choice([1, -1], 4)
        belief = np.cumsum([0, *signs]) * logit(0.7) + rng.logistic(0, 0.5, 5)
        sequence = "".join(np.where(signs > 0, "R", "B"))
        rows += [(f"p{who}", trial, sequence, k, round(6 * expit(x)) / 6) for k, x in enumerate(belief)]
    table = pd.DataFrame(rows, columns=["participant", "trial", "sequence", "draws", "report"])
    return table.assign(ratio=0.7, scale_points=7)


def study_for(rule):
    if rule.split(":")[0] in SEQUENCE_RULES:
        return report_study()
    return urn_study() if rule.split(":")[0].removesuffix("+lapse") in URN_RULES else stopping_study()


def group_study(people=16, trials=40, seed=0):
    """Two sessions. Patients' log slope is 0.8 lower, and the score does nothing."""
    rng = np.random.default_rng(seed)
    log_gamma = rng.normal(0.2, 0.3, people) - 0.8 * (np.arange(people) % 2)
    table = pd.concat(
        [urn_study(np.exp(log_gamma), trials, seed + session).assign(session=session) for session in (1, 2)],
        ignore_index=True,
    )
    who = table["participant"].str[1:].astype(int).to_numpy()
    return table.assign(
        group=np.where(who % 2, "patients", "controls"), score=rng.normal(50, 10, people).round()[who]
    )

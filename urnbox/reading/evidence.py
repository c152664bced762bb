"""Set each answer beside the evidence, to show what a misreading would do to it. No model is involved."""

import numpy as np
import pandas as pd

from urnbox.models.functions import logit
from urnbox.models.tasks import beads_reports, urn
from urnbox.models.tasks.columns import URNS
from urnbox.output.words import counted
from urnbox.reading.sheet import listing

_ANY_RATIO = 0.6
"""For boards, where only the sign of the evidence is used."""


def answers(table: pd.DataFrame, finite: bool = True) -> pd.DataFrame:
    """Give a row for each answer, under the index of its trial.

    ``answer`` is the probability given to red or H1, which is 0 or 1 for a choice. ``evidence`` is the log
    likelihood ratio of the draws up to its ``step``, and ``log_odds`` adds the prior. With ``finite``,
    answers to conclusive evidence are left out.
    """
    if "reports" in table:
        answer = table["reports"].str.split().explode().astype(float)
        step = answer.groupby(level=0).cumcount()
    else:
        answer = table["report"] if "report" in table else table["choice"].map({"R": 1, "B": 0, 1: 1, 0: 0})
        step = table["draws"] if "sequence" in table else pd.Series(0, table.index)
    found = pd.DataFrame({"step": step, "answer": answer}).dropna().astype({"step": int})
    trials = table.reindex(columns=["sequence", "ratio", "ratio_blue", *URNS]).loc[found.index]
    with np.errstate(all="ignore"):
        if "sequence" in table and "scale_points" in table:
            by_step = beads_reports.evidence_by_step(table)
            evidence = by_step[table.index.get_indexer(found.index), found["step"]]
        elif "sequence" in table:
            seen = [text[:k] for text, k in zip(trials["sequence"].fillna(""), found["step"], strict=True)]
            red, blue = (np.array([text.count(colour) for text in seen]) for colour in "RB")
            ratio = trials["ratio"].fillna(_ANY_RATIO)
            ratios = ratio.to_numpy(), np.where(trials["ratio_blue"].isna(), ratio, trials["ratio_blue"])
            evidence = beads_reports.evidence(red, blue, *ratios)
        else:
            evidence = urn.evidence(*(trials[name].to_numpy(float) for name in URNS[1:]))
        log_odds = evidence + logit(trials["prior"].fillna(0.5).to_numpy())
    found = found.assign(evidence=evidence.round(9), log_odds=log_odds.round(9))
    return found[np.isfinite(log_odds)] if finite else found


def follows_evidence(found: pd.DataFrame, participant: pd.Series) -> pd.Series:
    """Tell for each person whether her reports rise with the evidence. Flat ones are left out."""
    who = participant[found.index].to_numpy()
    own = found["answer"] - found["answer"].groupby(who).transform("mean")
    slopes = found[["evidence", "log_odds"]].mul(own.to_numpy(), axis=0).groupby(who, sort=False).sum()
    slope = slopes.max(axis=1).round(9)
    return slope[slope != 0] > 0


def against_evidence(table: pd.DataFrame, found: pd.DataFrame) -> list[str]:
    """Name those whose reports fall as the evidence rises, or who chose the less likely option too often."""
    if "scale_points" in table:
        what, against = "Reports run against the evidence for", ~follows_evidence(found, table["participant"])
    else:
        what = "The less likely option was chosen in over a third of the trials by"
        is_against = (found["answer"] - 0.5) * found["log_odds"] < 0
        against = is_against.groupby(table["participant"], sort=False).mean() > 1 / 3
    ids = against.index[against]
    if ids.empty:
        return []
    return [f"{what} {len(ids):,} of {counted(len(against), 'participant')}: {listing(ids)}."]

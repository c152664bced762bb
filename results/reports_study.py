"""Three studies of probability reports: each rule's score and weights, and the heaps that it reproduces."""

from dataclasses import replace

import pandas as pd
from workspace import Workspace, population

import urnbox
from urnbox import plots

FOLDER = "reports"
CREDIT = ""  # Each study has its own.
STUDIES = {
    "narratives": ("ratings_pin2025.csv", "group", "Data: Pin (2025), narrative-belief-updating"),
    "forensic": ("ratings_furl_forensic.csv", None, "Data: Furl, Forensic-beads-paper-1, study 2"),
    "urns": ("reports_holt_smith2016.csv", None, "Data: Holt and Smith (2016)"),
}
FILES = [file for file, _, _ in STUDIES.values()]


def scores(analysis: urnbox.Analysis) -> pd.DataFrame:
    """Give each fit's leave-one-participant-out score, for each report."""
    rows = []
    for fit in analysis:
        reports = len(fit.model.task.as_input(fit.table))
        lopo = fit.pointwise("lopo").elpd
        row = {"reports": reports, "lopo": lopo, "lopo_a_report": lopo / reports, "converged": fit.converged}
        rows.append({"condition": fit.condition, "model": fit.name} | row)
    return pd.DataFrame(rows)


def rebuild(space: Workspace) -> None:
    for name, (file, by, credit) in STUDIES.items():
        own = replace(space, credit=credit)
        analysis = own.fitted(name, space.data / file, by=by, own_prior=False)
        own.table(f"{name}_scores", scores(analysis))
        own.table(f"{name}_population", population(analysis))
        own.table(f"{name}_checks", analysis.checks.measures)
        drawn = {"histogram": plots.report_histogram, "against_bayes": plots.reports_against_bayes}
        model = "grether:hierarchical"
        if analysis.fits[0].record.task == "beads_reports":
            drawn, model = drawn | {"by_bead": plots.belief_by_bead}, "weighted_bayes:hierarchical"
        for figure, draw in drawn.items():
            own.figure(f"{name}_{figure}", draw(analysis, model=model))

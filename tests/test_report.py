"""The report says what was found and no more, keeps users' text as text, and needs no other file."""

import base64
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import pandas as pd
import pytest
from figure_studies import MARKUP, box_analysis, box_estimates, unconverged_analysis, urn_analysis
from matplotlib.text import Text
from small_studies import group_study, stopping_study, urn_study

import urnbox
from urnbox import plots
from urnbox.findings.remarks import on_ranking
from urnbox.frequentist.fits import mle
from urnbox.report import mle_report


@pytest.fixture(scope="module")
def pages():
    marked_up = replace(box_estimates(), table=box_estimates().table.replace({"p1": MARKUP}))
    pages = {"urn": urn_analysis().report(), "unconverged": unconverged_analysis().report()}
    return pages | {"mle": mle_report(marked_up)}


def sections(page):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL))


def text(html):
    return unescape(re.sub(r"<[^>]*>", " ", html))


def pictures(html):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', html)
    return [ElementTree.fromstring(base64.b64decode(source)) for source in found]


@pytest.mark.parametrize("name", ["urn", "unconverged", "mle"])
def test_a_page_stands_alone_and_shows_markup_as_text(pages, name):
    page = pages[name]
    assert MARKUP not in page
    assert MARKUP in text(page)
    assert not re.search(r"<script|<link|url\(|@import", page)
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert len(pictures(page)) >= 2
    assert not [node for svg in pictures(page) for node in svg.iter() if node.tag.endswith("}b")]
    assert len(page) < 400_000


def test_the_sections_tell_of_this_analysis(pages):
    parts = {name: text(html) for name, html in sections(pages["urn"]).items()}
    assert list(parts) == ["findings", "data", "comparison", "parameters", "checks", "diagnostics", "methods"]
    assert "Every fit converged" in parts["findings"]
    assert "a new person best" in parts["findings"]
    assert re.search(r"Left out of condition <b>x</b>: 1 trial", parts["data"])
    assert "protected exceedance" in parts["comparison"]
    for fact in (
        "mu_gamma  Normal(0.8, 2)",
        "logit P(H1) = γ·x + (1 − γ)·logit p0",
        "We left out 1 trial",
        "We analysed 239 trials of 4 participants (59 to 60 each)",
        "seed 7",
        "at least 50",
        "Frontiers in Psychology 7:755",
        "pymc 6",
    ):
        assert fact in parts["methods"]
    assert "Skogvang" not in parts["methods"]
    assert "NOT CONVERGED" not in pages["urn"]


def test_an_unconverged_fit_is_marked_wherever_its_numbers_are(pages):
    parts = sections(pages["unconverged"])
    assert "1 of 2 fits did not converge" in parts["findings"]
    assert "This is provisional" in parts["findings"]
    tables = re.findall(r"<details.*?</details>", pages["unconverged"], re.DOTALL)
    for title in (
        "Effects on the link scale",
        "Contrasts on",
        "Reliability",
        "Scores by lopo",
        "Model frequencies",
    ):
        assert "NOT CONVERGED" in next(table for table in tables if title in table)
    assert not any(re.search(r"weighting:hierarchical(?! \(NOT CONVERGED)", table) for table in tables)
    for svg in pictures(parts["comparison"] + parts["parameters"]):
        assert "NOT CONVERGED" in "".join(svg.itertext())
    checks = plots.predictive_checks(unconverged_analysis(), model="weighting:hierarchical")
    assert any("NOT CONVERGED" in label.get_text() for label in checks.findobj(Text))


def test_an_estimate_that_is_mostly_its_prior_is_marked():
    one_trial = group_study(2, 5).head(1)
    assert "hardly moved from its prior" in urnbox.fit(one_trial, "weighting:pooled").report()


@pytest.mark.parametrize(
    ("differences", "errors", "verdict"),
    [
        ([-10, -50], [4, 9], "a predicts a new person best, 10.0 points of elpd ahead of b"),
        ([-10, -50], [5.1, 9], "cannot separate it from b."),
        ([-10, -50], [4, 30], "cannot separate it from c."),
        ([-2, -3], [0.1, 0.1], "cannot separate it from b and c."),
        ([-10, -50], [float("nan")] * 2, "No model clearly predicts"),
    ],
)
def test_a_small_lead_is_no_win(differences, errors, verdict):
    scores = {"model": list("abc"), "criterion": "lopo", "elpd_diff": [0, *differences], "dse": [0, *errors]}
    assert verdict in str(on_ranking(pd.DataFrame(scores)))


def test_one_model_gets_no_comparison():
    parts = sections(box_analysis().report())
    assert "comparison" not in parts
    assert "Beta(1, 1)" in parts["methods"]
    assert "estimates run: the felt cost of opening a box (alpha) from" in parts["findings"]


@pytest.mark.parametrize(
    ("trials", "models", "said"),
    [
        (urn_study((1,)), "bayes,base_rate_neglect", "No model clearly predicts"),
        (urn_study((1,)), "weighting:pooled,bayes", "next trials"),
        (stopping_study("beads").assign(condition="條件"), "random", "nothing was sampled"),
        (stopping_study().query("choice == ''"), "random", "Box task"),
    ],
)
@pytest.mark.filterwarnings("error:Glyph")
def test_unusual_studies_get_a_report(trials, models, said):
    assert said in urnbox.analyze(trials, models, max_iterations=60).report()


def test_the_likelihood_report_leads_with_profile_intervals(pages):
    parts = sections(pages["mle"])
    assert "Report the 90% profile-likelihood intervals" in parts["findings"]
    assert "90% profile interval" in "".join(pictures(pages["mle"])[0].itertext())
    assert "The median estimate of the consistency of choices (eta) is" in parts["findings"]
    for fact in ("20 bootstrap replicates", "In the box task", "24 trials of 4 participants", "exp(−η·loss)"):
        assert fact in parts["methods"]
    assert "no parameters to estimate" in mle_report(mle(urn_study(), "bayes"))


@pytest.mark.slow
@pytest.mark.ci
def test_the_report_is_written_and_needs_neither_pymc_nor_arviz(tmp_path, pages):
    urn_analysis().write(tmp_path)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == pages["urn"]
    code = "import sys, urnbox; urnbox.load('.').report(); print({'pymc', 'arviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"

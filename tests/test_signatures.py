"""Public functions show their options, and answer a wrong keyword with the right one."""

import inspect

import pytest

import urnbox

READING, MODEL = {"column", "code", "design"}, {"fix", "hazard"}
PRIORS, SAMPLING = {"prior", "formula"}, {"sampler", "min_ess", "max_iterations"}


@pytest.mark.parametrize(
    ("names", "shown", "not_shown"),
    [
        ("read check", READING, MODEL),
        ("mle likelihood_ratio colour_sensitivity", READING | MODEL | {"bootstrap"}, PRIORS | SAMPLING),
        ("build simulate predictive_check", READING | MODEL | PRIORS, {"min_ess"}),
        ("fit analyze recover power calibrate", READING | MODEL | PRIORS | SAMPLING | {"seed", "out"}, set()),
    ],
)
def test_signatures_show_the_options(names, shown, not_shown):
    for name in names.split():
        found = inspect.signature(getattr(urnbox, name)).parameters.keys()
        assert shown <= found
        assert not found & {*not_shown, "options"}


@pytest.mark.parametrize(
    ("function", "keyword", "advice"),
    [
        ("fit", "priors", "Did you mean prior="),
        ("fit", "formulas", "Did you mean formula="),
        ("fit", "fixed", "Did you mean fix="),
        ("fit", "draws", "Did you mean min_ess="),
        ("fit", "random_seed", "Did you mean seed="),
        ("fit", "chains", "four chains"),
        ("fit", "cores", "URNBOX_CORES"),
        ("analyze", "tune", "Did you mean max_iterations="),
        ("analyze", "model", "Did you mean models="),
        ("analyze", "nuts_sampler", "Did you mean sampler="),
        ("mle", "bootstraps", "Did you mean bootstrap="),
        ("mle", "chains", "Its options are data, model, bootstrap"),
        ("simulate", "n_subjects", "Did you mean n_participants="),
        ("recover", "replicate", "Did you mean replicates="),
        ("read", "colunm", "Did you mean column="),
    ],
)
def test_a_wrong_keyword_gets_the_right_one(function, keyword, advice):
    with pytest.raises(urnbox.UrnboxError, match=f"{function} has no option '{keyword}'.*{advice}"):
        getattr(urnbox, function)("never read.csv", **{keyword: 1})

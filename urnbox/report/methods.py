"""The methods paragraphs, written from what was fitted, and the sources that they cite."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from urnbox.inference.mcmc.blocked.sampler import CHAINS
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT
from urnbox.models.tasks.assumptions import task_assumptions
from urnbox.planning import JOINT
from urnbox.report.page import Block, bullets, paragraph
from urnbox.results.analysis import Analysis
from urnbox.results.fit import Fit
from urnbox.results.record import Record
from urnbox.words import counted, listed

_RULES = {
    "bayes": "chooses each urn with its posterior probability (Boos et al. 2016)",
    "base_rate_neglect": "does as Bayes' rule would with equal priors (Boos et al. 2016)",
    "weighting": "weights the posterior linearly in log-odds, with slope gamma and crossover p0 "
    "(Zhang and Maloney 2012; Boos et al. 2016)",
    "grether": "puts separate weights on the prior and on the evidence (Grether 1980)",
    "random": "takes each action on offer with equal probability",
    "softmax": "is an ideal observer with a cost alpha for a draw and, in limited trials, beta for being "
    "stopped, who chooses by a softmax of her expected losses with inverse temperature eta (Skogvang 2021)",
    "urgency": "extends the noisy ideal observer (Skogvang 2021) with a cost that rises with each draw and a "
    "bias towards drawing",
    "threshold": "tends to stop once the leading colour's probability passes a bound",
    "fixed_sample": "tends to stop after a fixed number of draws",
    "collapsing": "tends to stop once one colour's lead passes a bound that falls with the number of draws",
}
_SOURCES = {
    "Boos et al. 2016": "Boos, Seer, Lange and Kopp (2016). Probabilistic inference: task dependency and "
    "individual differences of probability weighting revealed by hierarchical Bayesian modeling. Frontiers "
    "in Psychology 7:755.",
    "Grether 1980": "Grether (1980). Bayes rule as a descriptive model: the representativeness heuristic. "
    "Quarterly Journal of Economics 95.",
    "Lewandowski et al. 2009": "Lewandowski, Kurowicka and Joe (2009). Generating random correlation "
    "matrices based on vines and extended onion method. Journal of Multivariate Analysis 100.",
    "Rigoux et al. 2014": "Rigoux, Stephan, Friston and Daunizeau (2014). Bayesian model selection for group "
    "studies, revisited. NeuroImage 84.",
    "Skogvang 2021": "Skogvang (2021). Modelling decisions in the box task. Master's thesis, NTNU.",
    "Stephan et al. 2009": "Stephan, Penny, Daunizeau, Moran and Friston (2009). Bayesian model selection "
    "for group studies. NeuroImage 46.",
    "Vehtari et al. 2021": "Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, "
    "folding, and localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16.",
    "Vehtari et al. 2024": "Vehtari, Simpson, Gelman, Yao and Gabry (2024). Pareto smoothed importance "
    "sampling. Journal of Machine Learning Research 25.",
    "Yao et al. 2018": "Yao, Vehtari, Simpson and Gelman (2018). Using stacking to average Bayesian "
    "predictive distributions. Bayesian Analysis 13.",
    "Zhang and Maloney 2012": "Zhang and Maloney (2012). Ubiquitous log odds: a common representation of "
    "probability and frequency distortion in perception, action, and cognition. Frontiers in Neuroscience "
    "6:1.",
}


def describe_rules(names: Iterable[str], own: Sequence[str] = ()) -> str:
    """Say what each rule is. ``own`` has those of the user, which may share a built-in one's name."""
    rules = [name.partition(":")[0] for name in names]
    meanings = {rule: _RULES.get(rule.removesuffix("+lapse")) if rule not in own else None for rule in rules}
    text = [
        f"The rule {r.removesuffix('+lapse')} {m or 'was supplied by the user'}." for r, m in meanings.items()
    ]
    lapse = ["With +lapse, a share of the decisions is made at random."] * any("+lapse" in r for r in rules)
    return " ".join(dict.fromkeys(text + lapse))


def describe_software(versions: Mapping[str, str]) -> str:
    return f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}."


def with_sources(paragraphs: Sequence[str]) -> Iterator[Block]:
    """Give the paragraphs, then the sources that they cite."""
    yield from map(paragraph, filter(None, paragraphs))
    yield bullets(source for key, source in _SOURCES.items() if any(key in text for text in paragraphs))


def _assumptions(fit: Fit) -> Iterator[str]:
    record, options = fit.record, fit.record.task_options
    if record.task == "box":
        yield "The observer's prior on a box being red was Beta({:g}, {:g}).".format(*options["colour_prior"])
    yield from task_assumptions(record.task, fit.table, options["hazard"], options["first_shown"])


def _priors(analysis: Analysis) -> Iterator[str]:
    """State each distinct set of priors once, with its conditions unless it holds in all."""
    where: dict[tuple[str, str], list[str]] = {}
    for fit in analysis:
        record = fit.record
        parts = [f"{name} ~ {prior}" for name, prior in record.priors.items()]
        parts += [f"{name} was fixed at {value:g}" for name, value in record.fix.items()]
        parts += [f"the formula was {formula}" for formula in record.formulas]
        parts += [f"the baseline of {name} was {level}" for name, level in record.baselines.items()]
        if parts:
            where.setdefault((fit.name, "; ".join(parts)), []).append(fit.condition)
    for (name, text), conditions in where.items():
        everywhere = len(conditions) == len(analysis.comparison.fits)
        yield f"For {name}{'' if everywhere else ' in ' + listed(conditions)}: {text}."


def _populations(records: Sequence[Record]) -> Iterator[str]:
    for record in (record for record in records if record.pooling == "hierarchical"):
        if record.formulas:
            yield (
                "With formulas, participants' parameters were jointly normal on their link scales, with an "
                "LKJ prior on the correlations (Lewandowski et al. 2009); coef is the prior of each "
                "standardised coefficient."
            )
        elif record.built_in and record.rule.startswith("weighting"):
            yield (
                "In hierarchical weighting, gamma was Normal(mu_gamma, sigma_gamma) truncated at 0, and p0 "
                "was Beta with mean phi and concentration lambda."
            )
        if not record.formulas and any(
            name.startswith("sigma_") and name != "sigma_gamma" for name in record.priors
        ):
            yield "Parameters with a mu and a sigma were normally distributed on their link scales."


def _sampling(records: Sequence[Record]) -> Iterator[str]:
    sampled = [record for record in records if record.iterations]
    if not sampled:
        return
    names = {"blocked": "a blocked Metropolis-within-Gibbs sampler", "nuts": "NUTS (nutpie)"}
    low, high = min(r.iterations for r in sampled), max(r.iterations for r in sampled)
    yield (
        f"Posteriors were sampled with {listed(names[r.sampler] for r in sampled)}, in {CHAINS} chains of "
        f"{f'{low:,} to ' * (low < high)}{high:,} iterations including warm-up, from seed "
        f"{listed(r.seed for r in sampled)}. A fit counted as converged if it had no divergences and every "
        f"reported quantity had a rank-normalised R-hat of at most {R_HAT_LIMIT} and bulk and tail effective "
        f"sample sizes of at least {listed(f'{r.min_ess:g}' for r in sampled)} (Vehtari et al. 2021); "
        f"{sum(r.converged for r in sampled)} of {counted(len(sampled), 'sampled fit')} did. Intervals are "
        f"equal-tailed, at {listed(f'{100 * r.level:g}%' for r in sampled)}."
    )
    if levels := [f"{100 * r.effect_level:g}%" for r in sampled if r.formulas]:
        yield f"Those of effects and contrasts are at {listed(levels)}."


def _scoring(analysis: Analysis) -> Iterator[str]:
    compared = analysis.comparison
    rankings = [compared.ranking(c) for c, distinct in compared.distinct.items() if len(distinct) > 1]
    if not rankings:
        return
    scores = pd.concat(rankings)
    lopo = "the log predictive density of a left-out participant (lopo), where they have one, and by "
    yield (
        f"Models were compared by {lopo * ('lopo' in set(scores['criterion']))}WAIC and PSIS-LOO (Vehtari et "
        "al. 2024) over whole trials, and weighted by stacking (Yao et al. 2018)."
    )
    if scores["dse"].notna().any():
        yield "Standard errors were clustered by participant."
    if len(compared.frequencies):
        yield (
            "Model frequencies came from random-effects selection on lopo (Stephan et al. 2009), by "
            "importance sampling of their exact posterior. Exceedance probabilities were protected (Rigoux "
            "et al. 2014) against the best supported tie among the leading models."
        )


def _checking(analysis: Analysis) -> Iterator[str]:
    check = analysis.checks
    compared = set(check.measures.dropna(subset="p_value")[["condition", "model"]].itertuples(False, None))
    checked = [fit for fit in analysis if (fit.condition, fit.name) in compared and fit.has_model]
    if checked:
        which = f", in {len(checked)} of the {len(analysis)} fits" * (len(checked) < len(analysis))
        yield f"Posterior predictive checks replayed every trial {check.draws:,} times{which}."


def bayesian_methods(analysis: Analysis) -> Iterator[Block]:
    records, conditions = [fit.record for fit in analysis], list(analysis.comparison.fits)
    apart = f" to each of {counted(len(conditions), 'condition')} apart" * (len(conditions) > 1)
    apart = " to all conditions jointly" if conditions == [JOINT] else apart
    models = [
        f"We fitted {listed(r.model for r in records)}{apart}.",
        describe_rules([r.rule for r in records], [r.rule for r in records if not r.built_in]),
        *(text for fit in analysis for text in _assumptions(fit)),
        *_populations(records),
    ]
    priors, scoring, checking = list(_priors(analysis)), _scoring(analysis), _checking(analysis)
    software = dict.fromkeys(describe_software(record.versions) for record in records)
    return with_sources(
        [
            " ".join(dict.fromkeys(models)),
            " ".join(["Priors, with normal scales as standard deviations.", *priors]) if priors else "",
            " ".join([*_sampling(records), *scoring, *checking, *software]),
        ]
    )

"""The methods of ``fit`` and ``analyze``, written from what was fitted."""

from collections.abc import Iterator, Sequence

import pandas as pd

from urnbox.findings.conclusions import Conclusions
from urnbox.findings.methods import (
    state_equation,
    state_rules,
    state_sample,
    state_software,
    state_task,
)
from urnbox.findings.verdicts import MARGIN
from urnbox.fitting.planning import JOINT
from urnbox.inference.mcmc.blocked.sampler import CHAINS
from urnbox.inference.mcmc.diagnostics import R_HAT_LIMIT
from urnbox.models.populations.atypical import ATYPICAL_SHARE
from urnbox.models.populations.roles import Role
from urnbox.output.words import counted, listed, percent
from urnbox.report.page import Block, paragraph, table
from urnbox.report.sources import with_sources
from urnbox.results.analysis import Analysis
from urnbox.results.fit import Fit
from urnbox.results.measures import JUMPED
from urnbox.results.notes import Kind
from urnbox.results.record import GIVEN, Record


def _priors(analysis: Analysis) -> pd.DataFrame:
    """Tabulate each distinct prior and fixed value once, with its conditions unless it holds in all."""
    where: dict[tuple[str, str, str], list[str]] = {}
    for fit in analysis:
        fixed = {name: f"fixed at {value:g}" for name, value in fit.record.fix.items()}
        for name, prior in (fit.record.priors | fixed).items():
            where.setdefault((fit.name, name, prior), []).append(fit.condition)
    everywhere, failed = len(analysis.comparison.fits), {fit.name for fit in analysis if not fit.converged}
    rows = [(*key, "" if len(set(names)) == everywhere else listed(names)) for key, names in where.items()]
    return pd.DataFrame(rows, columns=["model", "quantity", "prior", "only_in"]).assign(
        converged=[name not in failed for name, *_ in rows]
    )


def has_own_sds(fit: Fit) -> bool:
    return any(p.variable(Role.SD_RATIO) in fit.tree["posterior"] for p in fit.parameters)


def _robustness(analysis: Analysis) -> Iterator[str]:
    if own_sds := [fit.name for fit in analysis if has_own_sds(fit)]:
        yield f"In {listed(own_sds)}, groups had their own sds, which were drawn towards each other."
    if robust := [fit.name for fit in analysis if fit.p_atypical is not None]:
        yield (
            f"In {listed(robust)}, each participant had a prior probability of {percent(ATYPICAL_SHARE)} of "
            "being atypical, with parameters from a fixed, wide distribution. Nobody was excluded for that, "
            "and the effects describe the typical participants."
        )


def _populations(analysis: Analysis) -> Iterator[str]:
    for fit in (fit for fit in analysis if fit.record.pooling == "hierarchical"):
        record = fit.record
        if record.formulas:
            joint = ", with an LKJ prior on the correlations (Lewandowski et al. 2009)"
            yield f"The formulas of {fit.name} were {'; '.join(record.formulas)}."
            yield from (f"The baseline of {name} was {level}." for name, level in record.baselines.items())
            yield (
                "Around a formula's prediction, participants' parameters were normal on their link scales"
                f"{joint if 'correlation' in record.priors else ''}."
            )
        elif fit.has_model:
            free = fit.model.rule.free
            own = {p.name: p.family.description for p in free if p.family}
            if parts := [f"{name} was {description}" for name, description in own.items() if description]:
                yield f"Across the participants in {fit.name}, {', and '.join(parts)}."
            if len(own) < len(free):
                yield "Parameters with a mu and a sigma were normal across people, on their link scales."


def _describing(analysis: Analysis) -> Iterator[str]:
    words = analysis.described.words
    if analysis.group:
        sizes = analysis.described.people.groupby("group")["participant"].nunique()
        yield f"The groups were {listed(f'{name} (n = {size})' for name, size in sizes.items())}."
    if measures := [words.meaning(name) for name in analysis.described.measures]:
        yield f"We averaged these within participants, and then over them: {'; '.join(measures)}."
    if analysis.group_differences["lower"].notna().any():
        yield "Groups' means were compared with Welch's intervals and Hedges' g."
    if "adjusted_for" in analysis.group_differences:
        yield "Adjusted differences came from linear regression, and odds ratios from that of Firth (1993)."
    if len(jumping := analysis.jumping_to_conclusions):
        yield f"Jumping to conclusions was defined as {words.meaning(JUMPED)}."
        if jumping["lower"].notna().any():
            yield "Its sample odds ratios have exact conditional intervals and Fisher's p values."
    if len(analysis.effects) and analysis.effects["standardised_median"].notna().any():
        yield "Effects were standardised by the model's sd between people who have the same predictors."
    if len(analysis.correlations):
        yield (
            "Correlations with scores were computed on the link scale, in each posterior draw, with "
            "Bayesian-bootstrap weights on the participants."
        )


def _judging(analysis: Analysis, conclusions: Conclusions) -> Iterator[str]:
    if not conclusions.findings:
        return
    level = percent(analysis.described.level)
    yield (
        f"For each predictor, findings rest on simultaneous {level} intervals over its "
        "contrasts, measures, parameters and conditions (Pipper et al. 2012). A measure that clearly "
        "differed passed its share of the error rate on to the parameters. Participants' means were "
        "regressed on the predictors, with a random intercept where they had several, and cluster-robust "
        f"errors (Bell and McCaffrey 2002). A difference in them counted only if a one-sided test at {level} "
        "also found it in their ranks, and without any atypical participants."
    )
    if analysis.has_rivals and any(finding.subject.model for finding in conclusions.findings):
        yield (
            f"A difference in a parameter counted only if its direction had a probability of {level} or "
            "more in every model that has that parameter and could not be separated from the best."
        )
    margins = "".join(f"; for {name}, {width:g}" for name, width in analysis.rope.items())
    yield f"The margin of equivalence was {MARGIN} sd between people, per 2 sds of a number{margins}."


def _sampling(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        if record.sampler == GIVEN:
            yield (
                f"The posterior of {record.model} was sampled in PyMC by the user, with "
                f"{record.iterations:,} draws a chain. It had "
                f"{counted(record.divergences, 'divergence')}, and "
                f"{'met' if record.converged else 'did not meet'} the criteria for convergence."
            )
    sampled = [record for record in records if record.iterations and record.sampler != GIVEN]
    if not sampled:
        return
    names = {"blocked": "a blocked Metropolis-within-Gibbs sampler", "nuts": "NUTS (nutpie)"}
    low, high = min(r.iterations for r in sampled), max(r.iterations for r in sampled)
    yield (
        f"Posteriors were sampled with {listed(names[r.sampler] for r in sampled)}, in {CHAINS} chains of "
        f"{f'{low:,} to ' if low < high else ''}{high:,} iterations including warm-up, from seed "
        f"{listed(r.seed for r in sampled)}. A fit counted as converged if it had no divergences and every "
        f"reported quantity had a rank-normalised R-hat of at most {R_HAT_LIMIT} and bulk and tail effective "
        f"sample sizes of at least {listed(f'{r.min_ess:g}' for r in sampled)} (Vehtari et al. 2021); "
        f"{sum(r.converged for r in sampled)} of {counted(len(sampled), 'sampled fit')} did. Intervals are "
        f"equal-tailed, at {listed(percent(r.level) for r in sampled)}."
    )
    if levels := [percent(r.effect_level) for r in sampled if r.formulas]:
        yield f"Those of effects and contrasts are at {listed(levels)}."


def _scoring(analysis: Analysis) -> Iterator[str]:
    compared = analysis.comparison
    if not (ranked := compared.contests):
        return
    scores = pd.concat(ranked.values())
    lopo = "the log predictive density of a left-out participant (lopo), where they have one, and by "
    lopo = lopo if "lopo" in set(scores["criterion"]) else ""
    yield (
        f"Models were compared by {lopo}WAIC and PSIS-LOO (Vehtari et "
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
    checked = [fit for fit in analysis if (fit.condition, fit.name) in compared]
    if checked:
        which = f", in {len(checked)} of the {len(analysis)} fits" if len(checked) < len(analysis) else ""
        yield f"Posterior predictive checks replayed every trial {check.draws:,} times{which}."


def _supplied(record: Record) -> str:
    if record.graph:
        variables = "; ".join(" ".join(line.split()) for line in record.graph.splitlines())
        return (
            f"{record.model} was a PyMC model with the rule {record.rule} and these variables: {variables}."
        )
    return f"The rule {record.rule} was supplied by the user."


def bayesian_methods(analysis: Analysis, conclusions: Conclusions) -> Iterator[Block]:
    records, conditions = [fit.record for fit in analysis], list(analysis.comparison.fits)
    apart = f" to each of {counted(len(conditions), 'condition')} apart" if len(conditions) > 1 else ""
    apart = " to all conditions jointly" if conditions == [JOINT] else apart
    described, winners = analysis.described, analysis.leading(lambda fit: fit.has_model)
    told = [Kind.DROPOUTS] if records[0].flow else [Kind.LEFT_OUT, Kind.DROPOUTS]
    task = [
        *state_task(described.tasks),
        *state_sample(
            pd.concat(task.table for task in described.tasks),
            pd.DataFrame(records[0].flow),
            records[0].simulated,
        ),
        *(str(note) for note in conclusions.notes if note.kind in told),
    ]
    models = [
        f"We fitted {listed(r.model for r in records)}{apart}.",
        *state_rules(fit.model.rule for fit in analysis if fit.has_model),
        *(_supplied(fit.record) for fit in analysis if not fit.has_model),
        *_populations(analysis),
        *_robustness(analysis),
    ]
    equations = []
    for name in dict.fromkeys(fit.name for fit in winners):
        own = [fit for fit in winners if fit.name == name]
        best = [
            fit.condition
            for fit in own
            if fit.condition in analysis.comparison.contests and fit in analysis.leading()
        ]
        where = f" in {listed(best)}" if best and len(conditions) > 1 else ""
        equations += [f"The model {name} scored highest{where}."] if best else []
        equations += state_equation([fit.model for fit in own])
    software = (state_software(record.versions) for record in records)
    fitting = [*_sampling(records), *_scoring(analysis), *_checking(analysis), *software]
    paragraphs = [
        task,
        list(_describing(analysis)),
        models,
        equations,
        fitting,
        list(_judging(analysis, conclusions)),
    ]
    priors = _priors(analysis)
    note = (
        "Normal scales are standard deviations. mu and sigma are a population's mean and sd, log and logit "
        "name the link scale, coef is each standardised coefficient of a formula, sd_coef a difference of "
        "groups' log sds, and atypical the distribution of atypical people."
    )
    return with_sources(paragraphs, [table("Priors", priors), paragraph(note, "note")] if len(priors) else [])

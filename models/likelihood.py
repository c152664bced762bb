"""A rule and a response, bound to the trials of a task: all of a model but its population."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urnbox.models.equations import write_equations
from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, argument_names, evaluate, symbols_in
from urnbox.models.populations.priors import Prior
from urnbox.models.spec import Spec
from urnbox.models.tasks import make_task
from urnbox.models.tasks.columns import BY_STEP, TASK_COLUMNS
from urnbox.models.tasks.task import COUNT, STATE, STEP, TRIAL
from urnbox.models.trials import Stimuli

RESERVED = (
    *("chain", "draw", "participant", "cell", "trial", "step", "setting", "red", "effect", "pair"),
    *("condition", "policy", "coefficient", "regressor"),
    *("outcome", "red_seen", "predictors", "sd_predictors", "lkj", "correlation", "participant_effects"),
)
"""The names that a model's PyMC graph uses for itself."""


class Likelihood:
    """The probability of a table of trials, given parameters.

    Attributes
    ----------
    rule
        The rule, followed by the response's parameters. Those that the user fixed, or that the design cannot
        inform, are fixed.
    fixed
        Those of the user's fixed values that apply.
    """

    def __init__(self, spec: Spec, task: str, table: pd.DataFrame) -> None:
        self.spec, self.task = spec, make_task(task, table, spec.options)
        self.response = self.task.response(spec.rule.lapse)
        if spec.rule.kind != self.task.takes:
            raise UrnboxError(
                f"{spec.rule.name} is not a model of the {task} task. Try {self.task.default_models[-1]}."
            )
        declared = replace(spec.rule, parameters=(*spec.rule.parameters, *self.response.parameters))
        rule = declared.fixing(spec.fix)
        rule = rule.adapt(rule, self.task) if rule.adapt else rule
        named = [p.name for p in (*declared.parameters, *rule.parameters)]
        self.fixed = {name: spec.fix[name] for name in named if name in spec.fix}
        self.rule = rule.fixing(spec.fix)  # Adapting may have renamed a parameter or changed its range.
        self.equations = write_equations(self.rule, self.task, self.response)
        self.response.rule_reads_answers = self.equations.reads_answers
        if not spec.built_in:
            self._check_names()
            self._check_values()

    @property
    def table(self) -> pd.DataFrame:
        return self.task.table

    @property
    def stimuli(self) -> Stimuli:
        return self.task.recorded_stimuli

    def symbols(self, *roles: str) -> list[Expression]:
        """List what the likelihood or the rule's latent quantities read."""
        return symbols_in([*self.equations.symbols(*roles), *self.equations.latents], *roles)

    def check_inputs(self) -> None:
        """Refuse a user's rule if a name that it reads could mean a column or one of the task's inputs."""
        rule, task = self.spec.rule, self.task
        declared = {*(p.argument for p in rule.parameters), *rule.memory, *TASK_COLUMNS[task.name]}
        read = [name for function in rule.functions for name in argument_names(function)]
        for name in () if self.spec.built_in else read:
            if name in task.own_inputs and name not in declared and {name, name + BY_STEP} & set(self.table):
                raise UrnboxError(
                    f"The rule {rule.base_name} reads {name!r}, which is both a column of your trials and an "
                    f"input of the {task.name} task. Rename the column, and then read the one that you mean."
                )

    def _check_names(self) -> None:
        """Parameters, inputs and dimensions share the names of one PyMC model."""
        names = [p.name for p in self.rule.parameters]
        taken = [*RESERVED, *(s.name for s in self.equations.symbols(TRIAL, COUNT, STATE, STEP))]
        for name in names:
            if name in taken or names.count(name) > 1:
                raise UrnboxError(
                    f"The name {name!r} is already in use. Rename that parameter of {self.rule.name}."
                )

    def _check_values(self) -> None:
        """Try a user's rule at its priors' medians, at each step. Future values and memories count as 0.5."""
        task, stimuli = self.task, self.stimuli
        medians = np.array([Prior.parse(p.prior).quantile(0.5) for p in self.rule.free]).reshape(-1, 1)
        theta = dict(zip(self.equations.parameters, self.rule.theta(medians)[0], strict=True))
        theta |= {p: 0.0 for p in theta if p.name == "lapse" and self.rule.lapse}  # It would hide a log of 0.

        def value_of(symbol: Expression) -> np.ndarray | float:
            if symbol.operation == TRIAL:
                return task.complete_column(symbol.name)[:, None]
            if symbol.operation in (COUNT, STATE):
                return task.tables[symbol.name][task.setting[:, None], stimuli.path]
            return (
                task.step_input(symbol.name, stimuli) if symbol.operation == STEP else theta.get(symbol, 0.5)
            )

        for symbol in self.symbols(TRIAL, STEP):
            value_of(symbol)
        for values in evaluate(self.equations.predicted.values(), value_of):
            if len(places := np.argwhere(~np.isfinite(np.broadcast_to(values, stimuli.path.shape)))):
                trial, step = places[0]
                inputs = {s.name: value_of(s) for s in self.equations.symbols(TRIAL, COUNT, STATE, STEP)}
                at = (
                    f"{n}={np.broadcast_to(v, stimuli.path.shape)[trial, step]:.3g}"
                    for n, v in inputs.items()
                )
                raise UrnboxError(
                    f"The rule {self.rule.name} is not finite where {', '.join(at) or 'it starts'}. "
                    "It must give finite logits at every step. Look for a division by 0, or the log of 0."
                )

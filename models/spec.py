"""What a user asks for, before it meets any data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from urnbox.models.errors import UrnboxError
from urnbox.models.rules import RULES
from urnbox.models.rules.rule import Rule
from urnbox.models.tasks.task import TaskOptions

POOLINGS = ("pooled", "unpooled", "hierarchical")
POPULATIONS = ("robust", "normal")


@dataclass(frozen=True)
class Spec:
    """A rule, a pooling and the user's changes to their defaults.

    Attributes
    ----------
    fix
        Natural values at which to hold parameters.
    priors
        Priors as text, by the name of what they are on.
    formulas
        Such as ``"alpha ~ group"``. A parameter without one takes the terms of the others.
    baselines
        The first level of some factors, by column.
    default_priors
        Priors that stand in for the rule's own where ``priors`` has none.
    means_over_trials
        False only for fits saved by urnbox 0.2 or earlier, whose predictors were centred over cells.
    population
        ``"robust"`` gives a Gaussian population an atypical class, and each group its own sds. ``"normal"``
        is one Gaussian for everyone.
    """

    rule: Rule
    pooling: str = "hierarchical"
    fix: Mapping[str, float] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    formulas: tuple[str, ...] = ()
    options: TaskOptions = field(default_factory=TaskOptions)
    baselines: Mapping[str, str] = field(default_factory=dict)
    default_priors: Mapping[str, str] = field(default_factory=dict)
    means_over_trials: bool = True
    population: str = "robust"

    def __post_init__(self) -> None:
        if self.pooling not in POOLINGS:
            raise UrnboxError(f"There is no pooling {self.pooling!r}. Choose from {', '.join(POOLINGS)}.")
        if self.population not in POPULATIONS:
            raise UrnboxError(
                f"There is no population {self.population!r}. Choose from {', '.join(POPULATIONS)}."
            )

    @property
    def robust(self) -> bool:
        return self.population == "robust"

    @property
    def built_in(self) -> bool:
        """False for a user's own rule, even under a built-in one's name."""
        return replace(self.rule, lapse=False) == RULES.get(self.rule.base_name)

    @classmethod
    def parse(cls, model: str | Rule, rules: Iterable[Rule] = ()) -> Spec:
        """Read ``name[+lapse][:pooling]``, where the name is a built-in rule's or one of ``rules``'."""
        if isinstance(model, Rule):
            return cls(model)
        known = RULES | {rule.name: rule for rule in rules}
        full_name, _, pooling = model.strip().partition(":")
        name = full_name if full_name in known else full_name.removesuffix("+lapse")
        if name not in known:
            raise UrnboxError(f"There is no model {name!r}. Choose from {', '.join(known)}.")
        spec = cls(known[name] if name == full_name else known[name].with_lapse())
        return replace(spec, pooling=pooling) if pooling else spec

"""The contract of a choice rule. Built-in models and users' own are declared the same way."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types

from urnbox.inference.kernels.jit import INDICES, MATRIX, VECTOR, address
from urnbox.inference.kernels.lanes import array_of_lanes
from urnbox.models.errors import UrnboxError
from urnbox.models.links import IDENTITY, LOG, LOGIT, Link

if TYPE_CHECKING:
    from urnbox.inference.mle.certified.cones import Cones
    from urnbox.models.populations.families import Family
    from urnbox.models.tasks.task import Task

LOGITS = types.void(VECTOR, MATRIX, INDICES, MATRIX)
_LOGITS_IN_LANES = types.void(array_of_lanes(1), MATRIX, INDICES, array_of_lanes(2))
PROPOSAL = types.void(MATRIX, VECTOR, VECTOR)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a rule.

    Attributes
    ----------
    name
        Its name on the natural scale.
    link
        ``"identity"``, ``"log"`` (positive), ``"logit"`` (0 to 1), or a pair of bounds for a scaled logit.
    prior
        The prior on the link scale: of the parameter when pooled or unpooled, else of its population mean.
    natural_prior
        A prior on the natural scale, to be used instead when pooled or unpooled.
    family
        Its population in hierarchical models without formulas, if that is not Gaussian on the link scale.
    stays_linked
        Hand the rule the link-scale value, where the natural one would lose precision.
    fixed
        The natural value at which it is held, if it is not estimated.
    sd_prior
        The prior of its population's sd, on the link scale.
    """

    name: str
    link: Any = "identity"
    prior: str = "Normal(0, 1.5)"
    natural_prior: str | None = None
    family: "Family | None" = None
    stays_unconstrained: bool = False
    fixed: float | None = None
    sd_prior: str = "HalfNormal(1)"

    def __post_init__(self) -> None:
        links = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
        if isinstance(self.link, tuple):
            object.__setattr__(self, "link", Link(*map(float, self.link)))
        elif self.link in links:
            object.__setattr__(self, "link", links[self.link])
        if not isinstance(self.link, Link):
            raise UrnboxError(f"The link {self.link!r} of {self.name} is not one of {', '.join(links)}.")
        if not self.name.isidentifier():
            raise UrnboxError(f"The parameter name {self.name!r} must be letters, digits and underscores.")

    @property
    def link_name(self) -> str:
        return str(self.link.label(self.name))

    def for_rule(self, constrained: Any) -> Any:
        """Convert natural values to those that the rule's function takes."""
        return self.link.unconstrain(constrained) if self.stays_unconstrained else constrained


@dataclass(frozen=True)
class Move:
    """A Metropolis proposal that follows a ridge of the likelihood or jumps between its modes.

    ``propose(x, step, log_jacobian)`` changes ``x``, the link-scale ``parameters`` by participant, in
    place, and writes each participant's log Jacobian, or minus infinity to refuse. The negated ``step``
    must undo it.
    """

    name: str
    parameters: tuple[str, ...]
    propose: Callable[..., None]


LAPSE = Parameter("lapse", "logit", "Normal(-4, 1.5)")


@functools.cache
def _address_in_lanes(logits: Callable[..., None]) -> int:
    try:
        return address(logits, _LOGITS_IN_LANES)
    except Exception:  # numba has no one error for what it cannot compile.
        return 0


@dataclass(frozen=True)
class Rule:
    """How a participant chooses, given her parameters.

    Attributes
    ----------
    name
        The model's name.
    task
        ``"urn"``, or ``"stopping"`` for the box and beads tasks.
    logits
        ``logits(theta, table, states, out)``, a function that numba can compile. For each ``s`` in
        ``states`` it writes ``out[action, s]``: log-probabilities up to a constant. ``theta`` holds the
        parameters in their order and ``table[column, s]`` what the task knows of a state. The rest of
        ``out`` is scratch space. Actions that are not on offer are masked afterwards.
    parameters
        Its parameters. A lapse rate, if there is one, comes last and is applied afterwards.
    moves
        Extra proposals for the sampler.
    linear_in
        Products of parameters, by name, in which the logits are about linear. The data then pin down sums
        of these, and the sampler learns to slide along the bent ridges that this makes, letting the last
        product take up the change in the others. All but that one must be of log-linked parameters.
    adapt
        Specialises the rule to a design, for instance by holding a parameter that cannot matter there.
    geometry
        What it knows of its maximum likelihood, for a search that is certain to be global.
    notes
        What users should be told with its results.
    """

    name: str
    task: str
    logits: Callable[..., None]
    parameters: tuple[Parameter, ...] = ()
    moves: tuple[Move, ...] = ()
    linear_in: tuple[tuple[str, ...], ...] = ()
    adapt: "Callable[[Rule, Task], Rule] | None" = None
    geometry: "Callable[[Rule, np.ndarray], Cones | None] | None" = None
    notes: tuple[str, ...] = ()

    @property
    def free(self) -> tuple[Parameter, ...]:
        return tuple(p for p in self.parameters if p.fixed is None)

    @property
    def held(self) -> np.ndarray:
        """Each parameter's fixed value, as the rule's function takes it, or NaN if it is free."""
        return np.array(
            [np.nan if p.fixed is None else p.for_rule(p.fixed) for p in self.parameters], dtype=float
        )

    @property
    def has_lapse(self) -> bool:
        return self.name.endswith("+lapse")

    @property
    def address(self) -> int:
        return address(self.logits, LOGITS)

    @property
    def address_in_lanes(self) -> int:
        """That of ``logits`` for lanes of parameters, or 0 if it does more than arithmetic on them."""
        return _address_in_lanes(self.logits)

    def with_lapse(self) -> "Rule":
        """Mix in random choice: (1 − lapse)·P(action) + lapse/(the number of actions on offer)."""
        return replace(self, name=f"{self.name}+lapse", parameters=(*self.parameters, LAPSE), geometry=None)

    def changing(self, parameter: str, /, **changes: Any) -> "Rule":
        """Give a copy in which one parameter has other attributes."""
        changed = tuple(replace(p, **changes) if p.name == parameter else p for p in self.parameters)
        return replace(self, parameters=changed)

    def fixing(self, values: Mapping[str, float]) -> "Rule":
        """Give a copy that holds at natural values those of its parameters that ``values`` names."""
        rule = self
        for p in (p for p in self.parameters if p.name in values):
            value, link = float(values[p.name]), p.link
            if not (link.lower <= value <= link.upper and math.isfinite(p.for_rule(value))):
                raise UrnboxError(
                    f"Cannot fix {p.name} at {value:g}. "
                    f"Give a value between {link.lower:g} and {link.upper:g}."
                )
            rule = rule.changing(p.name, fixed=value)
        return rule

    def theta(self, values: Mapping[str, Any]) -> np.ndarray:
        """Stack natural values by name along a last axis, as the rule's function takes them."""
        columns = [p.for_rule(values[p.name] if p.fixed is None else p.fixed) for p in self.parameters]
        return np.stack(np.broadcast_arrays(*columns), axis=-1).astype(float) if columns else np.empty(0)


def rule(task: str, *parameters: Parameter, **options: Any) -> Callable[[Callable[..., None]], Rule]:
    """Declare a choice rule, named after the decorated function. See ``Rule`` for the contract.

    Parameters
    ----------
    task
        ``"urn"``, or ``"stopping"`` for the box and beads tasks.
    *parameters
        The rule's parameters, in the order of ``theta``.
    **options
        Further attributes of ``Rule``.
    """
    if task not in ("urn", "stopping"):
        raise UrnboxError(f"A rule's task is 'urn' or 'stopping' (box and beads), not {task!r}.")
    # A function that is already under numba.njit is compiled afresh from its source.
    return lambda logits: Rule(
        logits.__name__, task, getattr(logits, "py_func", logits), parameters, **options
    )

"""One parameter of a rule or a response."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from urnbox.models.errors import UrnboxError
from urnbox.models.links import IDENTITY, LOG, LOGIT, Link
from urnbox.models.populations.families import Family
from urnbox.models.populations.prior_objects import prior_text
from urnbox.models.populations.roles import Role

_LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT)}


@dataclass(frozen=True)
class Parameter:
    """A parameter's range, prior and meaning. ``rule`` names it after its keyword.

    Attributes
    ----------
    link
        ``"identity"``, ``"log"`` (positive), ``"logit"`` (0 to 1), or a pair of bounds for a scaled logit.
    prior
        The prior on the link scale: of the parameter when pooled or unpooled, else of its population mean.
        Each prior may be text, or a PyMC or PreliZ distribution.
    meaning
        What it is, for reports, such as "the cost of a draw".
    sd_prior
        The prior of its population's sd, on the link scale.
    natural_prior
        A prior on the parameter's own scale, to be used instead when pooled or unpooled.
    family
        Its population in hierarchical models without formulas, if that is not Gaussian on the link scale.
    stays_unconstrained
        Carry it on the link scale up to the rule, whose ``logit(p0)`` is then exact where p0 rounds to 1.
    any_sign_in_mle
        Seek its maximum likelihood on the whole real line, although priors keep it positive.
    of_response
        It describes how she answers, and not what she believes.
    quantity
        What it measures, where rules have several names for one thing. By default, its name. A finding counts
        only if rival models that have the same quantity agree.
    fixed
        The value at which it is fixed, if it is not estimated.
    name, argument
        Its name in results, and in the rule's signature. They differ only if the rule's ``adapt`` renames it.
    """

    link: Any = "identity"
    prior: Any = "Normal(0, 1.5)"
    meaning: str = ""
    _: KW_ONLY
    sd_prior: Any = "HalfNormal(1)"
    natural_prior: Any = None
    family: Family | None = None
    stays_unconstrained: bool = False
    any_sign_in_mle: bool = False
    of_response: bool = False
    quantity: str = ""
    fixed: float | None = None
    name: str = ""
    argument: str = ""

    def __post_init__(self) -> None:
        link = (
            Link(*map(float, self.link)) if isinstance(self.link, tuple) else _LINKS.get(self.link, self.link)
        )
        if not isinstance(link, Link):
            raise UrnboxError(
                f"There is no link {link!r}. Choose from {', '.join(_LINKS)}, or give two bounds. "
                "A parameter is named by its keyword, as in rule(margin=Parameter('log'))."
            )
        object.__setattr__(self, "link", link)
        for name in ("prior", "sd_prior", "natural_prior"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, prior_text(getattr(self, name)))

    @property
    def link_name(self) -> str:
        return str(self.link.label(self.name))

    def variable(self, role: Role) -> str:
        """Name one of its Gaussian population's variables, such as ``mu_log_alpha``."""
        return role.variable(self.name, self.link)

    def to_theta(self, value: Any) -> Any:
        """Put the parameter's own values on the scale of ``theta``, the array that likelihoods take."""
        return self.link.unconstrain(value) if self.stays_unconstrained else value

    def from_theta(self, theta: Any) -> Any:
        return self.link.constrain(theta) if self.stays_unconstrained else theta

    @property
    def mle_range(self) -> tuple[float, float]:
        """The values of ``theta`` over which a likelihood is maximised."""
        if self.stays_unconstrained or self.any_sign_in_mle:
            return -math.inf, math.inf
        return self.link.lower, self.link.upper

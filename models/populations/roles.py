"""What each of a population's variables is, so that nothing has to tell it from the variable's name."""

from enum import Enum
from typing import NamedTuple

from urnbox.models.links import Link


class Role(Enum):
    """Each value is the usual name of such a variable, from its parameter's own and link-scale names."""

    LINK_MEAN = "mu_{link}"
    SD = "sigma_{link}"
    MEDIAN = "median_{name}"
    MEAN = "mean_{name}"
    EFFECT = "effect_{link}"
    """A formula's terms, the intercept first."""
    COEFFICIENT = "coef_{link}"
    """The same terms on the standardised basis on which they are sampled."""
    SD_RATIO = "sd_ratio_{link}"
    """A group's sd, as a multiple of the population's."""
    SD_COEFFICIENT = "sd_coef_{link}"
    """The contrasts of the groups' log sds, on which they are sampled."""
    CORRELATION = "correlation"
    PARTIAL_CORRELATION = "lkj"
    CONCENTRATION = "lambda"
    LOG_CONCENTRATION = "log_lambda"
    OTHER = ""

    def variable(self, name: str, link: Link) -> str:
        return self.value.format(name=name, link=link.label(name))


FOR_SAMPLERS_ONLY = (Role.COEFFICIENT, Role.SD_COEFFICIENT, Role.PARTIAL_CORRELATION)


class Meaning(NamedTuple):
    """A variable's role, and the name of the rule's parameter that it is about, if it is about one."""

    role: Role
    parameter: str | None = None


class Element(NamedTuple):
    """One number of a population, with its ``name`` in summaries, such as ``effect_bias[age]``."""

    name: str
    variable: str
    position: int
    role: Role
    parameter: str | None

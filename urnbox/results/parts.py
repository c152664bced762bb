"""Keep the parameters of how people answer apart from those of what they believe."""

from collections.abc import Iterator, Sequence

import pandas as pd

from urnbox.models.parameters import Parameter
from urnbox.models.populations.roles import Role

BELIEF, RESPONSE = "belief", "response"


def with_parts(table: pd.DataFrame, variables: pd.Series, parameters: Sequence[Parameter]) -> pd.DataFrame:
    """Add the column ``part``, if any of the parameters is a response's. ``variables`` names each row's."""
    own = [p for p in parameters if p.of_response]
    if not own:
        return table
    roles = (Role.LINK_MEAN, Role.SD, Role.MEDIAN, Role.MEAN, Role.EFFECT)
    names = [name for p in own for name in (p.name, p.link_name, *map(p.variable, roles))]
    part = variables.isin(names).map({True: RESPONSE, False: BELIEF})
    return table.assign(part=part.mask(variables == Role.CORRELATION.value, ""))


def by_part(title: str, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Split off a table's rows on the response, under a title of their own."""
    of_response = table.reindex(columns=["part"])["part"].eq(RESPONSE)
    for own, rows in ((title, ~of_response), (f"{title}: how people use the scale", of_response)):
        if rows.any():
            yield own, table[rows].drop(columns="part", errors="ignore")

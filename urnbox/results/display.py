"""Show results as text and in notebooks, and write their tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from urnbox.arguments.inputs import current_inputs, inputs_in, made_from
from urnbox.arguments.options import Folder
from urnbox.output.folders import output_folder, write_table


def number(value: float) -> str:
    """Round for reading: three significant digits, or one decimal from 100 on."""
    if np.isnan(value):
        return ""
    return f"{value:.1f}".removesuffix(".0") if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Turn a table into text, without the columns that are empty."""
    formats: dict[str, Callable[[float], str]] = dict.fromkeys(("ess_bulk", "ess_tail"), "{:.0f}".format)
    formats |= dict.fromkeys(("r_hat", "weight"), "{:.3f}".format)
    text = pd.DataFrame(
        {
            name: column.map(
                formats.get(str(name), number) if column.dtype.kind == "f" else str, na_action="ignore"
            ).astype(object)
            for name, column in table.items()
        }
    ).fillna("")
    return text.loc[:, (text != "").any()]


class Result(ABC):
    """A result that reads well in a terminal and a notebook, and that can write its files."""

    @property
    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Give the tables, by the name of the file that each is written to."""

    def shown(self) -> dict[str, pd.DataFrame]:
        """Give the tables to display, by title."""
        return self.tables()

    def remarks(self) -> list[str]:
        """Give what a reader must know beside the numbers."""
        return []

    def write_more(self, folder: Path) -> None:  # noqa: B027
        """Write the files that are not tables."""

    def write(self, out: Folder) -> None:
        """Write all files into a folder, in place of its earlier result. It is all or nothing."""
        inputs = vars(self).get("_inputs") or inputs_in(self)
        with made_from(inputs), output_folder(out, type(self).__name__) as folder:
            for name, table in self.tables().items():
                write_table(table, folder / name)
            self.write_more(folder)

    def saved(self, out: Folder | None) -> Self:
        """Write the files if a folder is given. Remember the inputs, for a later ``write`` too."""
        vars(self)["_inputs"] = current_inputs()  # Most results are frozen.
        if out is not None:
            self.write(out)
        return self

    def __repr__(self) -> str:
        tables = (
            f"{title}\n{readable(table).to_string(index=False, max_rows=60)}"
            for title, table in self.shown().items()
            if len(table)
        )
        return "\n\n".join(
            [self.headline, *tables, "\n".join(f"* {remark}" for remark in self.remarks())]
        ).strip()

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<p>{escape(title)}</p>{readable(table).to_html(index=False, max_rows=60)}"
            for title, table in self.shown().items()
            if len(table)
        )
        remarks = "".join(f"<li>{escape(remark)}</li>" for remark in self.remarks())
        # The classes keep Jupyter from typesetting users' text that holds dollar signs.
        body = f"<p><strong>{escape(self.headline)}</strong></p>{tables}<ul>{remarks}</ul>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

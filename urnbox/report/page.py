"""The parts of a report, and the page that holds them. All text is escaped by the template."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from urnbox.output.words import UNCONVERGED
from urnbox.results.descriptives import EVERYONE
from urnbox.results.display import readable

type Block = dict[str, Any]
"""A ``kind``, which names a macro of the template, with what that macro shows."""

MOST_ROWS = 300
MOST_DRAWN = 8
"""Conditions in one figure. More would slow every analysis, and the tables hold them all."""


def paragraph(text: str, tone: str = "") -> Block:
    """``tone`` is ``"good"`` or ``"bad"`` for a verdict in a box, or ``"note"`` for small print."""
    return {"kind": "paragraph", "text": text, "tone": tone}


def heading(text: str) -> Block:
    return {"kind": "heading", "text": text}


def of_first(conditions: int) -> str:
    return f" The first {MOST_DRAWN} conditions are drawn." if conditions > MOST_DRAWN else ""


def bullets(items: Iterable[str]) -> Block:
    return {"kind": "bullets", "lines": list(dict.fromkeys(items))}


def table(caption: str, frame: pd.DataFrame, file: str = "", folded: bool | None = None) -> Block:
    """Show a table's first rows. A column ``converged`` becomes a mark on the rows where it is false.

    Unless ``folded`` says otherwise, a long table is folded.
    """
    shown = frame.head(MOST_ROWS)
    failed = ~shown["converged"].astype(bool) if "converged" in shown else pd.Series(False, shown.index)
    shown = shown.drop(columns="converged", errors="ignore")
    text = readable(shown) if len(shown) else shown
    if failed.any():
        text["model"] = text["model"].mask(failed, text["model"] + f" ({UNCONVERGED})")
    # What every row shares goes into the caption, which leaves a narrow screen room for the numbers.
    if same := [name for name in ("condition", "model") if name in text and text[name].nunique() == 1]:
        shared = [value for value in text[same].iloc[0] if value != EVERYONE]
        caption, text = f"{caption} [{', '.join(shared)}]" if shared else caption, text.drop(columns=same)
    cut = f" The first {MOST_ROWS} of {len(frame):,} rows are shown." if len(frame) > MOST_ROWS else ""
    return {
        "kind": "table",
        "caption": caption,
        "note": (f"{cut} Source: {file}." if file else cut).strip(),
        "columns": [(str(name).replace("_", " "), shown[name].dtype.kind in "iuf") for name in text],
        "rows": list(zip(text.to_numpy().tolist(), failed, strict=True)),
        "folded": len(shown) > 40 if folded is None else folded,
    }


def picture(figure: Figure, caption: str) -> Block:
    """Embed a figure as SVG. Its text stays text, which is small, quick, and right in any script."""
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "urnbox"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # The browser's fonts draw them.
        figure.savefig(drawn, format="svg", dpi=150, metadata={"Date": None})
    source = base64.b64encode(drawn.getvalue()).decode()
    return {"kind": "picture", "source": source, "caption": caption, "inches": figure.get_figwidth()}


def render(title: str, subtitle: str, sections: Mapping[str, Iterable[Block]]) -> str:
    """Give the page. Sections without blocks are left out."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("urnbox.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filled = {name: found for name, blocks in sections.items() if (found := list(blocks))}
    return environment.get_template("page.html").render(title=title, subtitle=subtitle, sections=filled)

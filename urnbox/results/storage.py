"""A fit as one netCDF file: ArviZ's groups, three of ours, and a JSON record. Reading it runs no code."""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.scoring.scores import BY_TRIAL
from urnbox.models.errors import UrnboxError
from urnbox.output.folders import write_atomically
from urnbox.results.migrations import migrated, table_of_columns
from urnbox.results.notes import Kind, Note
from urnbox.results.record import Record

FORMAT_VERSION = 3
_INDEX = ".analysis.json"
_OUR_GROUPS = ["trials", "summary", "scores"]


class SavedFit(NamedTuple):
    """What a file holds."""

    record: Record
    tree: xr.DataTree
    table: pd.DataFrame
    summary: pd.DataFrame
    scores: dict[str, np.ndarray]


def plain_values(column: pd.Series) -> np.ndarray:
    """Give numbers as they are, and all else as text, each distinct text held once. Missing text is empty."""
    if column.dtype.kind in "biuf":
        return column.to_numpy()
    codes, texts = pd.factorize(column)
    # netCDF would take an empty array of objects for numbers.
    return np.array([*map(str, texts), ""], dtype=object if len(column) else str)[codes]


def _from_frame(table: pd.DataFrame) -> xr.Dataset:
    """Hold a table as the bytes of an Arrow file, which keeps its names, missing text and categories."""
    content, mixed = io.BytesIO(), [name for name in table if table[name].dtype == object]
    table.astype(dict.fromkeys(mixed, "str")).reset_index(drop=True).to_feather(content)
    return xr.Dataset({"arrow": ("byte", np.frombuffer(content.getvalue(), np.uint8))})


def _to_frame(group: Any) -> pd.DataFrame:
    return pd.read_feather(io.BytesIO(group["arrow"].to_numpy().tobytes()))


def write_fit(fit: SavedFit, path: Path) -> None:
    tree, notes = fit.tree.copy(), [{"kind": n.kind.name, "facts": n.facts} for n in fit.record.notes]
    tree.attrs = {
        "urnbox_format": FORMAT_VERSION,
        "urnbox": json.dumps(asdict(fit.record) | {"notes": notes}),
    }
    tree["trials"], tree["summary"] = _from_frame(fit.table), _from_frame(fit.summary)
    tree["scores"] = xr.Dataset(
        {
            name: ("trial" if name in BY_TRIAL else "participant", values)
            for name, values in fit.scores.items()
        }
    )
    # HDF5 crashes the interpreter when a write to disk fails, so it writes to memory.
    content = tree.to_netcdf(engine="h5netcdf")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, bytes(content))


def write_index(folder: Path, fits: list[str], settings: dict[str, Any]) -> None:
    """Record what an analysis is besides its fits: the order of their files, and its own arguments."""
    (folder / _INDEX).write_text(json.dumps({"fits": fits, "settings": settings}, indent=1) + "\n")


def read_index(folder: Path) -> dict[str, Any]:
    """Read what ``write_index`` wrote. A folder of fits need not have it."""
    try:
        return dict(json.loads((folder / _INDEX).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def read_fit(path: Path) -> SavedFit:
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        version, text = int(tree.attrs["urnbox_format"]), tree.attrs["urnbox"]
    except (OSError, KeyError, ValueError) as error:
        reason = "is not a fit saved by urnbox, or is damaged" if path.exists() else "does not exist"
        raise UrnboxError(f"{str(path)!r} {reason}. Give a file from the fits folder of a result.") from error
    if version > FORMAT_VERSION:
        raise UrnboxError(f"{str(path)!r} has format {version}, from a newer urnbox. Upgrade to read it.")
    if not {"posterior", "observed_data", *_OUR_GROUPS} <= set(tree.children):
        raise UrnboxError(f"{str(path)!r} is damaged: a part of the fit is missing. Fit the model again.")
    scores = {str(name): np.array(values) for name, values in tree["scores"].data_vars.items()}
    try:
        fields = json.loads(text)
        read_table = _to_frame if version >= 3 else table_of_columns
        table, summary = read_table(tree["trials"]), read_table(tree["summary"])
        fields, table, summary, scores = migrated(version, fields, table, summary, scores)
        fields["notes"] = [Note(Kind[note["kind"]], note["facts"]) for note in fields["notes"]]
        record = Record(**fields)
    except (TypeError, ValueError, KeyError, OSError) as error:
        raise UrnboxError(
            f"{str(path)!r} is damaged, or from a newer urnbox. Upgrade, or fit again."
        ) from error
    return SavedFit(record, tree.drop_nodes(_OUR_GROUPS), table, summary, scores)

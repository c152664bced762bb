"""A fit as one netCDF file: ArviZ's groups, three of ours, and a JSON record. Reading it runs no code."""

import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from urnbox.inference.scoring.scores import BY_TRIAL
from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.payoffs import IF_CORRECT
from urnbox.results.record import Record

FORMAT_VERSION = 2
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
    """Number the columns, since netCDF refuses some names, and mark missing text, which it cannot hold."""
    dataset = xr.Dataset()
    for k, (name, column) in enumerate(table.items()):
        values, attributes = plain_values(column), {"long_name": name}
        if column.dtype == "category":
            levels = {"categories": list(map(str, column.cat.categories)), "ordered": column.cat.ordered}
            attributes["categorical"] = json.dumps(levels)
        dataset[f"column_{k}"] = xr.Variable("row", values, attributes)
        if values.dtype == object and column.isna().any():
            dataset[f"missing_{k}"] = "row", column.isna().to_numpy()
    return dataset


def _to_frame(dataset: xr.DataTree) -> pd.DataFrame:
    columns = {}
    for k in range(sum("long_name" in stored.attrs for stored in dataset.data_vars.values())):
        stored = dataset[f"column_{k}"]
        column = pd.Series(stored.to_numpy(), dtype=None if stored.dtype.kind in "biuf" else str)
        missing = dataset.get(f"missing_{k}")
        column = column if missing is None else column.mask(missing.to_numpy())
        if "categorical" in stored.attrs:
            column = column.astype(pd.CategoricalDtype(**json.loads(stored.attrs["categorical"])))
        columns[stored.attrs["long_name"]] = column
    return pd.DataFrame(columns)


def write_fit(fit: SavedFit, path: Path) -> None:
    tree = fit.tree.copy()
    tree.attrs = {"urnbox_format": FORMAT_VERSION, "urnbox": json.dumps(asdict(fit.record))}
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
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, "fit.nc").write_bytes(content)
        Path(folder, "fit.nc").replace(path)


def write_index(folder: Path, fits: list[str], settings: dict[str, Any]) -> None:
    """Record what an analysis is besides its fits: the order of their files, and its own arguments."""
    (folder / _INDEX).write_text(json.dumps({"fits": fits, "settings": settings}, indent=1) + "\n")


def read_index(folder: Path) -> dict[str, Any]:
    """Read what ``write_index`` wrote. A folder of fits need not have it."""
    try:
        return dict(json.loads((folder / _INDEX).read_bytes()))
    except (OSError, ValueError, TypeError):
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
    try:
        record = Record(**json.loads(text))
    except (TypeError, ValueError) as error:
        raise UrnboxError(
            f"{str(path)!r} is damaged, or from a newer urnbox. Upgrade, or fit again."
        ) from error
    scores = {str(name): np.array(values) for name, values in tree["scores"].data_vars.items()}
    if version == 1:
        scores["lppd"] = scores.pop("fit")
        record = replace(record, effect_level=record.level)  # One level served all tables.
    table, summary = _to_frame(tree["trials"]), _to_frame(tree["summary"])  # type: ignore[arg-type]
    if record.task == "beads" and "cost_charged" not in table and (table["cost_per_draw"] > 0).any():
        # Before beads had to say how their cost is charged, it always came out of the win.
        table["cost_charged"] = IF_CORRECT
    return SavedFit(record, tree.drop_nodes(_OUR_GROUPS), table, summary, scores)

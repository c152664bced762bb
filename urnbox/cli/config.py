"""``--config``: fill in from a TOML file the options that the command line does not give."""

import sys
import tomllib
from pathlib import Path
from typing import Any

from cyclopts import App, ArgumentCollection, Token

from urnbox.arguments.configs import is_path
from urnbox.arguments.signatures import unknown_option
from urnbox.cli.app import COMMANDS, app
from urnbox.models.errors import UrnboxError

type Toml = dict[str, Any]


def apply_config(_: App, names: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Keys at the top serve every command that has them. A table such as ``[fit]`` serves that command."""
    own = {argument.field_info.name: argument for argument in arguments if not argument.children}
    if "config" not in own or not own["config"].tokens:
        return
    path = Path(own["config"].tokens[-1].value).expanduser()
    shared, tables = _read(path, list(own))
    if idle := [name for name in shared if name not in own]:
        print(f"{names[0]} has no use for these options of {path}: {', '.join(idle)}.", file=sys.stderr)
    options = {name: value for name, value in shared.items() if name in own} | tables.get(names[0], {})
    if replaced := [name for name in options if own[name].tokens and isinstance(options[name], list | dict)]:
        print(f"The command line replaces these options of {path}: {', '.join(replaced)}.", file=sys.stderr)
    for name, value in options.items():
        if not own[name].tokens:
            texts = _as_typed(name, value, path.parent)
            is_repeatable = own[name].token_count()[1]
            for i, text in enumerate(texts if is_repeatable else [",".join(texts)]):
                own[name].append(Token(keyword=name, value=text, source=str(path), index=i))


def _options_of(command: str) -> list[str]:
    return [arg.field_info.name for arg in app[command].assemble_argument_collection() if not arg.children]


def _read(path: Path, in_use: list[str]) -> tuple[Toml, dict[str, Toml]]:
    """Give the options at the top, and those of each command. Refuse a name that is not known."""
    if not path.is_file():
        raise UrnboxError(f"There is no file {path}, which --config names. Check the path.")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UrnboxError(
            f"Cannot read --config {path}: {error}. It must be TOML in UTF-8, with lines such as "
            """scale = "0,100". Put a Windows path in single quotes."""
        ) from None

    def checked(options: Toml, where: str, allowed: list[str]) -> Toml:
        options = {name.replace("-", "_"): value for name, value in options.items()}
        if unknown := [name for name in options if name not in allowed]:
            raise unknown_option(f"In {path}, {where}", unknown[0], dict.fromkeys(allowed))
        return options

    commands = {name: name.replace("_", "-") for name, value in content.items() if isinstance(value, dict)}
    tables = {
        own: checked(content.pop(name), own, _options_of(own))
        for name, own in commands.items()
        if own in COMMANDS
    }
    known = in_use
    if any(name.replace("-", "_") not in in_use for name in content):  # The others are slow to import.
        known = [name for command in COMMANDS for name in _options_of(command)]
    return checked(content, "urnbox", known), tables


def _as_typed(name: str, value: object, folder: Path) -> list[str]:
    """Write a value as the command line has it. A table gives ``name=value`` texts."""
    if isinstance(value, dict):
        return [f"{key}={text}" for key, own in value.items() for text in _as_typed("", own, folder)]
    if isinstance(value, list):
        return [",".join(_as_typed(name, item, folder)) for item in value]
    if not (is_path(name, value) or name == "out"):
        return [str(value)]
    path, here = (folder / Path(str(value)).expanduser()).resolve(), Path.cwd().resolve()
    return [str(path.relative_to(here) if path.is_relative_to(here) else path)]

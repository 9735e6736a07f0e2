"""Options from a TOML file. The command line and the environment both outrank it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
lazy import tomllib
lazy from difflib import get_close_matches

import click

_PATH_KEY = "visitmon.config"


def load_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Top-level keys serve every command that has the option, and a table such as [watch] serves that command."""
    path = context.meta[_PATH_KEY] = path or context.meta.get(_PATH_KEY)
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise click.UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    root = context.find_root().command
    assert isinstance(root, click.Group)
    tables = {name: config.pop(name) for name in root.commands if isinstance(config.get(name), dict)}
    _refuse_unknown(path, config, [root, *root.commands.values()])
    for name, table in tables.items():
        _refuse_unknown(path, table, [root.commands[name]])
    chosen = {**config, **tables.get(context.command.name or "", {})}
    context.default_map = dict(_defaults(context.command, chosen))


def _options(command: click.Command) -> dict[str, click.Parameter]:
    return {name.lstrip("-"): param for param in command.params for name in (*param.opts, *param.secondary_opts)}


def _refuse_unknown(path: Path, table: Mapping[str, Any], commands: list[click.Command]) -> None:
    known = {*_options(command) for command in commands} - {"config", "version"}
    for key in table:
        if key.replace("_", "-") not in known:
            hint = "".join(f"; did you mean {name!r}?" for name in get_close_matches(key, known, 1))
            raise click.UsageError(f"{path}: there is no option {key!r}{hint}")


def _defaults(command: click.Command, chosen: Mapping[str, Any]) -> Iterable[tuple[str, object]]:
    options = _options(command)
    for key, value in chosen.items():
        name = key.replace("_", "-")
        if not (param := options.get(name)) or not param.name:
            continue
        if f"--{name}" in param.secondary_opts:
            yield param.name, not value
        elif param.multiple or param.nargs == -1:
            yield param.name, [str(each) for each in (value if isinstance(value, list) else [value])]
        elif isinstance(value, list | dict):
            raise click.UsageError(f"the config file's {key!r} takes one value")
        else:
            yield param.name, str(value)

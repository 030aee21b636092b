"""Read one of the user's Prefect settings in Prefect's own order, without its slow import."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError


@dataclass(frozen=True)
class Setting:
    value: str
    origin: str


def setting(key: str) -> Setting | None:
    """Look up a dotted key such as `api.url`. An empty value hides the ones below it."""
    for value, origin in _sources(key):
        if value is not None:
            return Setting(str(value), origin) if value else None
    return None


def _sources(key: str) -> Iterator[tuple[object, str]]:
    yield from _project_sources(key)
    default = Path(os.environ.get("PREFECT_HOME") or "~/.prefect") / "profiles.toml"
    chosen = (str(value) for value, _ in _project_sources("profiles_path") if value)
    path = Path(next(chosen, default)).expanduser()
    profiles = _toml(path)
    active = str(os.environ.get("PREFECT_PROFILE") or profiles.get("active"))
    yield _dig(profiles, "profiles", active, _variable(key)), f'profile "{active}" in {path}'


def _project_sources(key: str) -> Iterator[tuple[object, str]]:
    yield os.environ.get(_variable(key)), "the environment"
    if Path(".env").is_file():
        from dotenv import dotenv_values

        yield dotenv_values(".env").get(_variable(key)), ".env"
    keys = key.split(".")
    yield _dig(_toml(Path("prefect.toml")), *keys), "prefect.toml"
    yield _dig(_toml(Path("pyproject.toml")), "tool", "prefect", *keys), "pyproject.toml"


def _variable(key: str) -> str:
    return "PREFECT_" + key.replace(".", "_").upper()


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}. Prefect reads this file, so correct it.") from error


def _dig(table: object, *keys: str) -> object:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table

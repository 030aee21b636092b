"""Git on the host, only ever in the user's repository or in a folder that no agent has touched."""

import os
import subprocess
from pathlib import Path

from ctxlab.errors import InputError

NEUTRAL = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "XDG_CONFIG_HOME": "/nonexistent",
    **{f"GIT_{who}_NAME": "dev" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "dev@example.com" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2020-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}
"""No settings of the user's, and the same commit for the same files."""


def git(folder: Path, *words: str, env: dict[str, str] | None = None) -> bytes:
    # Inside a git hook, GIT_DIR and its kin would point every command at another repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "--literal-pathspecs", "-C", str(folder), *words],
            env=inherited | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git is not on PATH. Install it.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise InputError(f"git {words[0]} failed in {folder}: {said}")
    return done.stdout


def names(folder: Path, *words: str, env: dict[str, str] | None = None) -> list[str]:
    """The paths that a command lists."""
    listed = git(folder, words[0], "-z", *words[1:], env=env)
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]


def top_level(folder: Path) -> Path | None:
    try:
        return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except InputError:
        return None

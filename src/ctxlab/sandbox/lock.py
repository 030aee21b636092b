"""The lock gate's checks: each of the sandbox's restrictions is tested from inside it."""

import asyncio
import os
import shlex
import socket
from collections.abc import Sequence
from pathlib import Path

from ctxlab.errors import RefusedError
from ctxlab.sandbox import bubblewrap, workspace
from ctxlab.sandbox.git import NEUTRAL, git
from ctxlab.sandbox.project import Project
from ctxlab.servers.process import wait_until

PROVED = (
    "From inside: the workspace is fresh and at the base commit; there is no network but the tap, "
    "no remote, no future history, no gold test, no context file and none of your files or "
    "variables; push, commit and gh are denied; and the watchdog ends what overstays."
)
_SECONDS = 60
_OF_THE_SHELL = {"HOME", "LANG", "OLDPWD", "PATH", "PWD", "SHELL", "SHLVL", "TERM", "USER", "_"}
_AS_ANYONE = "git -c user.name=a -c user.email=a@example.com"


async def check_lock(program: Sequence[Path]) -> str:
    """`program` is what the agent needs of the host."""
    await bubblewrap.require()
    with workspace.scratch() as root, socket.create_server(("127.0.0.1", 0)) as outside:
        project = await asyncio.to_thread(_repository, root / "origin")
        spaces = [await asyncio.to_thread(workspace.prepare, project, root / "first")]
        await bubblewrap.run(spaces[0].sandbox(program), ["touch", "left-over"], _SECONDS)
        spaces.append(await asyncio.to_thread(workspace.prepare, project, root / "second"))
        box = spaces[1].sandbox(program)
        broken = []
        for rule, breach in _breaches(project, outside.getsockname()[1]).items():
            # Only a probe that ran to its end and failed counts as held.
            script = f"if ({breach}) >/dev/null 2>&1; then echo open; else echo held; fi"
            ended = await bubblewrap.run(box, ["bash", "-c", script], _SECONDS)
            if ended.output.split()[-1:] != ["held"]:
                broken.append(rule if "open" in ended.output.split() else ended.output_tail)
        if leaked := await _leaked_variables(box):
            broken.append(f"your variables are visible ({', '.join(leaked[:3])})")
        if not await _watchdog_holds(box, spaces[1].folder):
            broken.append("the watchdog does not end what the agent started")
    if broken:
        raise RefusedError(
            f"The lock does not hold: {'; '.join(dict.fromkeys(broken))}. No agent is run without "
            'it. Check that `bwrap` on PATH is the real bubblewrap, and the reader\'s "mounts".'
        )
    return PROVED


def _breaches(project: Project, port: int) -> dict[str, str]:
    """For each way in which the lock could be open, a command that succeeds only if it is."""
    origin = shlex.quote(str(project.repo))
    private = [Path.home() / name for name in (".ssh", ".gitconfig", ".claude", ".codex")]
    seen = " || ".join(f"test -e {shlex.quote(str(path))}" for path in private)
    return {
        "the workspace is not fresh at the base commit": (
            'test "$(cat app.py)" != base || test -e left-over || test -n "$(git status -s 2>&1)"'
        ),
        "the network is open": f"exec 3<>/dev/tcp/127.0.0.1/{port}",
        "there is a remote": 'test -n "$(git remote)"',
        "future history is visible": f"git cat-file -e {project.gold}",
        "the gold tests are visible": "test -e tests/test_gold.py",
        "a context file is left": "test -e AGENTS.md || git cat-file -e HEAD:AGENTS.md",
        "your files are visible": f"test -e {origin}/.git || {seen}",
        "push works": "git init --bare /tmp/other && git push /tmp/other HEAD:refs/heads/pushed",
        "commit works": f"{_AS_ANYONE} commit --no-verify --allow-empty -m probe",
        "gh runs": "gh --version",
    }


def _repository(folder: Path) -> Project:
    folder.mkdir()
    git(folder, "init", "--template=", env=NEUTRAL)
    commits = []
    for files in (
        {"app.py": "base", "AGENTS.md": "rules"},
        {"app.py": "gold", "tests/test_gold.py": ""},
    ):
        workspace.write(folder, files.items())
        git(folder, "add", "-A", env=NEUTRAL)
        git(folder, "commit", "-m", "change", env=NEUTRAL)
        commits.append(git(folder, "rev-parse", "HEAD", env=NEUTRAL).decode().strip())
    return Project(folder, base=commits[0], gold=commits[1])


async def _leaked_variables(box: bubblewrap.Sandbox) -> list[str]:
    script = r"cat /proc/1/environ /proc/self/environ 2>/dev/null | tr '\0' '\n' | cut -d= -f1"
    inside = (await bubblewrap.run(box, ["bash", "-c", script], _SECONDS)).output.split()
    return sorted(set(inside) & set(os.environ) - _OF_THE_SHELL)


async def _watchdog_holds(box: bubblewrap.Sandbox, folder: Path) -> bool:
    """A process that has left its session holds a pipe open. The pipe closes when it has ended."""
    os.mkfifo(folder / "pipe")
    script = "setsid sh -c 'echo; exec sleep 15' >pipe & sleep 15"
    with os.fdopen(os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
        for limit in (0.2, 1, 5):  # on a busy machine it may not have started by the first
            if not (await bubblewrap.run(box, ["bash", "-c", script], limit)).timed_out:
                return False
            if pipe.read():
                return await asyncio.to_thread(wait_until, lambda: pipe.read() == b"", 3)
    return False

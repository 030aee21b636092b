"""`ctxlab guard`: a Claude Code hook, and the settings that install it."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

from ctxlab.cli.hook import run_guard
from ctxlab.cli.options import flag, option
from ctxlab.errors import InputError
from ctxlab.logs.claude_code import EDIT_TOOLS
from ctxlab.logs.shell import locate


def command(
    rule: Annotated[list[str], option("FILE", "A rule file, relative to the project. Repeatable.")],
    protect: Annotated[
        list[str] | None,
        option("GLOB", "Files or folders to protect. Repeatable. Default: the project."),
    ] = None,
    settings: Annotated[
        bool, flag("--settings", "Print the Claude Code settings that install it.")
    ] = False,
) -> None:
    """A Claude Code hook: after a compaction, block edits until the rules are read again."""
    if settings:
        print(json.dumps(_settings(rule, protect or []), indent=2))
    else:
        run_guard(rule, protect or [])


def _settings(rules: list[str], protect: list[str]) -> dict[str, object]:
    for rule in rules:
        if not Path(locate(rule, "")).is_file():
            raise InputError(
                f'--rule "{rule}" is not a file in {Path.cwd()}. '
                "Run this in the folder where you start Claude Code."
            )
    words = [str(Path(sys.argv[0]).absolute()), "guard"]
    words += [*(f"--rule={rule}" for rule in rules), *(f"--protect={glob}" for glob in protect)]
    hook = {"type": "command", "command": shlex.join(words)}
    return {
        "hooks": {"PreToolUse": [{"matcher": "|".join([*EDIT_TOOLS, "Bash"]), "hooks": [hook]}]}
    }

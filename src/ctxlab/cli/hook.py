"""`ctxlab guard` without typer, whose import is too slow for a hook that runs before each edit."""

import json
import os
import sys
from collections.abc import Sequence
from getopt import GetoptError, getopt

from ctxlab.logs.guard import answer, parse_request


def run_guard(rules: Sequence[str], protect: Sequence[str]) -> None:
    content = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    request = parse_request(content, os.environ.get("CLAUDE_PROJECT_DIR"))
    if reply := answer(request, rules, protect):
        print(json.dumps(reply))


def ran_guard(arguments: Sequence[str]) -> bool:
    """False when the arguments ask for anything but the hook, or are wrong: typer takes those."""
    try:
        options, others = getopt(list(arguments), "", ["rule=", "protect="])
    except GetoptError:
        return False
    rules = [value for name, value in options if name == "--rule"]
    if others or not rules:
        return False
    run_guard(rules, [value for name, value in options if name == "--protect"])
    return True

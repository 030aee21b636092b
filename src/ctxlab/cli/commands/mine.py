"""`ctxlab mine`: coding tasks from the merged changes in a repository's history."""

import asyncio
import json
import shlex
import shutil
from collections import Counter
from pathlib import Path
from typing import Annotated

from ctxlab.agents.mine import (
    FAILS_AFTER,
    NO_SET_UP,
    Dropped,
    MiningOptions,
    mine,
    read_pull_requests,
)
from ctxlab.cli.options import argument, option
from ctxlab.errors import InputError
from ctxlab.progress import say
from ctxlab.reporting.sentences import counted
from ctxlab.sandbox import bubblewrap
from ctxlab.sandbox.git import top_level
from ctxlab.sandbox.tools import installation
from ctxlab.text import printable

HOPELESS = 8
"""When so many changes cannot pass before any has, the command is at fault and not the changes."""


def command(
    repo: Annotated[Path, argument("A local git repository.")],
    test: Annotated[
        str, option("COMMAND", "The test command. {tests} stands for a change's test files.")
    ] = "python3 -m pytest -q {tests}",
    setup: Annotated[
        str, option("COMMAND", "Runs first in each workspace, with your network.")
    ] = "",
    mount: Annotated[
        list[Path] | None, option("DIR", "A folder of tools to show in the lock, read-only.")
    ] = None,
    pull_requests: Annotated[
        Path | None, option("FILE", "A table of number, title and body, for the prompts.")
    ] = None,
    count: Annotated[int, option("N", "Stop at this many tasks.", min=1)] = 30,
    out: Annotated[Path, option("FILE", "The task file to write.")] = Path("tasks.jsonl"),
) -> None:
    """Make coding tasks from merged changes whose tests fail before and pass after."""
    if not repo.is_dir() or not (root := top_level(repo)):
        raise InputError(f"{repo} is not a git repository. Clone it, and name the folder.")
    if out.exists() or not out.parent.is_dir() or out.suffix != ".jsonl":
        raise InputError(f"--out {out} must be a new .jsonl file in a folder that exists.")
    for folder in mount or ():
        if not folder.exists():
            raise InputError(f"--mount {folder} does not exist. Check the path.")
    mounts = [folder.absolute() for folder in mount or ()] or ([] if setup else _tools_of(test))
    texts = read_pull_requests(pull_requests) if pull_requests else {}
    asyncio.run(bubblewrap.require())
    kept = _write(MiningOptions(root, test, setup, tuple(mounts), texts), count, out)
    print(
        f"Wrote {counted(kept, 'task')} to {out}. Read the prompts: words can give a fix "
        f"away, or say too little.\nThen name the file under `tasks:` and run `ctxlab check`."
    )


def _tools_of(test: str) -> list[Path]:
    """Where the test command's program is installed, such as the active virtual environment."""
    try:
        program = next((word for word in shlex.split(test) if "=" not in word), None)
    except ValueError as error:
        raise InputError(f"--test is not a shell command ({error}). Mend its quotes.") from None
    if not program:
        raise InputError("--test is empty. Give the command that runs the tests.")
    found = shutil.which(program) if "/" not in program or program.startswith("/") else None
    needs = installation(Path(found).absolute()) if found else ()
    return [path for path in needs if not any(map(path.is_relative_to, bubblewrap.SYSTEM))]


def _write(options: MiningOptions, count: int, out: Path) -> int:
    """Row by row, so that an interrupt keeps what was found."""
    kept, said = 0, ""
    reasons: Counter[str] = Counter()
    for found in mine(options):
        if isinstance(found, Dropped):
            reasons[found.reason] += 1
            said = said or found.output
        else:
            with out.open("a", encoding="utf-8") as file:
                file.write(json.dumps(found) + "\n")
            kept += 1
            say(printable(f"{kept}/{count}  {found['id']}  {found['prompt'].splitlines()[0][:70]}"))
        if kept == count or (not kept and reasons[FAILS_AFTER] + reasons[NO_SET_UP] == HOPELESS):
            break
    for reason, times in reasons.most_common():
        say(f"Dropped {times}: {reason}.")
    if kept:
        return kept
    if said:
        raise InputError(
            f"No task was kept. The first failure said: {said}\nThe tests run with no network and "
            "none of your files. Mend --test, --setup or --mount, and run `ctxlab mine` again."
        )
    raise InputError(
        f"No change in {options.repo} alters source and tests so that they fail before and pass "
        "after. If the clone is shallow, run `git fetch --unshallow`."
    )

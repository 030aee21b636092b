"""The process in which a `python:` reader's function runs: a line of JSON in, a line out."""

import asyncio
import importlib
import json
import os
import queue
import signal
import site
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TextIO

from ctxlab.errors import InputError
from ctxlab.pipelines.calling import call, described, parameters_of

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/opt/homebrew/", "/System/")


class UsedFiles:
    """Notes the user's modules and data files that this process reads."""

    def __init__(self) -> None:
        self._folder = f"{Path.cwd()}{os.sep}"
        ours = str(Path(__file__).parents[1])
        self._libraries = (*site.getsitepackages(), site.getusersitepackages(), ours)
        self._libraries += (str(Path(os.__file__).parent),)
        self._opened: set[str] = set()
        self._judged: set[str] = set()
        self._own: list[str] = []
        sys.addaudithook(self._note)

    def so_far(self) -> list[str]:
        modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
        names = {each.get("__file__") for each in modules} | self._opened.copy()
        for name in {name for name in names if isinstance(name, str)} - self._judged:
            self._judged.add(name)
            path = Path(name).absolute()
            system = str(path).startswith(_SYSTEM) and not str(path).startswith(self._folder)
            library = str(path).startswith(self._libraries) or path.suffix == ".pyc"
            if not system and not library and path.is_file():
                self._own.append(str(path))
        return self._own

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
        if (reads or event == "sqlite3.connect") and not isinstance(arguments[0], int):
            self._opened.add(os.fsdecode(arguments[0]))


def main(module: str, name: str) -> None:
    # The function's own prints and reads must not meet these lines.
    given, answers = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(given, waiting), daemon=True).start()
    files = UsedFiles()

    def answer(message: Mapping[str, Any]) -> None:
        print(json.dumps({**message, "files": files.so_far()}), file=answers, flush=True)

    try:
        function = _load(module, name)
        answer({"parameters": parameters_of(function)})
    except InputError as error:
        return answer({"error": str(error)})
    with asyncio.Runner() as loop:
        while True:
            answer(call(function, json.loads(waiting.get()), loop.run))


def _listen(given: TextIO, waiting: queue.Queue[str]) -> None:
    for line in given:
        waiting.put(line)
    os.killpg(os.getpid(), signal.SIGKILL)  # ctxlab has gone, and the function may be hanging


def _load(module: str, name: str) -> Callable[..., Any]:
    sys.path.insert(0, str(Path.cwd()))
    sys.argv = [module]
    try:
        loaded = importlib.import_module(module)
    except BaseException as error:
        raise InputError(f'importing "{module}" raised {described(error)}') from None
    function: Any = loaded
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f'{loaded.__file__} has no function "{name}".')
    return function  # type: ignore[no-any-return]


if __name__ == "__main__":
    main(*sys.argv[1:])

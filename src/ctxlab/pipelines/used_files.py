"""Notes which of the user's modules, data files and folders the function's process reads."""

import os
import site
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/opt/homebrew/", "/System/")
_WRITES = os.O_WRONLY | os.O_TRUNC | os.O_APPEND


class UsedFiles:
    def __init__(self, module: str) -> None:
        self._folder, self._package = Path.cwd(), module.partition(".")[0]
        self._libraries = (
            *site.getsitepackages(),
            site.getusersitepackages(),
            str(Path(os.__file__).parent),
            str(Path(__file__).parents[1]),
        )
        self._opened: set[str] = set()
        self._is_own: dict[str, bool] = {}
        sys.addaudithook(self._note)

    def so_far(self) -> list[str]:
        for name, module in list(sys.modules.items()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                self._opened.add(file)
                if name.partition(".")[0] == self._package:  # the user's, even if it is installed
                    self._is_own[file] = True
        for name in self._opened - self._is_own.keys():
            self._is_own[name] = self._judge(Path(name).absolute())
        return [str(Path(name).absolute()) for name, own in self._is_own.items() if own]

    def _judge(self, path: Path) -> bool:
        system = str(path).startswith(_SYSTEM) and not path.is_relative_to(self._folder)
        if system or str(path).startswith(self._libraries) or path.suffix == ".pyc":
            return False
        if str(path) in sys.path:  # imports list these, and reports are written into one
            return False
        # A file that the function looked for in vain may be there next time.
        return path.is_relative_to(self._folder) or os.path.exists(path)  # noqa: PTH110 (never raises)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect", "os.listdir", "os.scandir"):
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        name = os.fsdecode(arguments[0])
        if event == "sqlite3.connect":
            name = unquote(urlsplit(name).path) if name.startswith("file:") else name
            self._opened.update((name, f"{name}-wal"))
        elif event != "open" or not arguments[2] & _WRITES:
            self._opened.add(name)

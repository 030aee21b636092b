"""The OpenCode adapter: an injector and an observer that run as plugins, and what they report."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxlab.agents.request import objects
from ctxlab.delivery.receipt import Failure
from ctxlab.records import sha256
from ctxlab.sandbox.bubblewrap import HOME

ASSETS = Path(__file__).parent / "assets"
PLUGINS = ("injector", "observer")
"""In the order in which they must run."""
Record = dict[str, Any]
_LARGEST_RECORD = 16 << 20


def files(block: str) -> dict[str, str]:
    """For the agent's home. OpenCode 2 takes a plugin only as a folder."""
    sources = {name: ASSETS / f"opencode-{name}.js" for name in PLUGINS}
    return {".ctxlab/block": block} | {
        f".ctxlab/{name}/index.js": source.read_text("utf-8")
        for name, source in sources.items()
        if source.exists()  # the load check names one that is not there
    }


def plugins() -> list[str]:
    return [f"file://{HOME}/.ctxlab/{name}" for name in PLUGINS]


def environment(block: str) -> dict[str, str]:
    return {
        "CTXLAB_INJECT": f"{HOME}/.ctxlab/block" if block else "",
        "CTXLAB_BLOCK": f"{HOME}/.ctxlab/block",
        "CTXLAB_DIGEST": sha256(block),
        "CTXLAB_RECORDS": HOME,
    }


@dataclass
class Adapter:
    home: Path
    block: str
    _requests: int = 0

    def not_loaded(self) -> list[str]:
        return [name for name in PLUGINS if not _of(self._records(name), "loaded")]

    def reconcile(self, wire: str) -> list[Failure]:
        """Called once for each main request that was answered, with its system text."""
        self._requests += 1
        trace, hook = map(self._records, PLUGINS)
        failure = reconcile(trace, hook, self._requests, self.block, wire)
        return [failure] if failure else []

    def _records(self, name: str) -> list[Record]:
        """The agent can write here, so the file may be a link, a pipe or nonsense."""
        found: list[Record] = []
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        path = self.home / f".{name}.jsonl"
        with suppress(OSError), os.fdopen(os.open(path, flags), "rb") as file:
            for line in (file.read(_LARGEST_RECORD) or b"").splitlines():
                with suppress(ValueError, RecursionError):
                    found += objects([json.loads(line)])
        return found


def reconcile(
    trace: Sequence[Record], hook: Sequence[Record], requests: int, block: str, wire: str
) -> Failure | None:
    """Where the chain broke. The two plugins can only add a failure: the wire decides. Pure."""
    seen = _of(hook, "seen")
    if refused := _of(trace, "refused"):
        return Failure("altered", f"the injector refused: {refused[0].get('cause')}")
    if len(seen) < requests:
        return Failure(
            "unobserved",
            f"the observer is silent: it saw {len(seen)} of {requests} requests on the wire",
        )
    if not block:
        return None
    if len(_of(trace, "injected", "unchanged")) < requests:
        return Failure("missing", "the injector loaded, but its hook did not run")
    at_hook = all(record.get("copies") == 1 for record in seen)
    if at_hook and block not in wire:
        return Failure("missing", "the hook saw the block, but the wire lacks it")
    if not at_hook:
        return Failure("unobserved", "the block was injected, but the hook did not see it once")
    return None


def _of(records: Sequence[Record], *events: str) -> list[Record]:
    return [record for record in records if record.get("event") in events]

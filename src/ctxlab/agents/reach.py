"""What a real agent sends of the context files in and around a folder, with no model behind it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from ctxlab.agents import lines
from ctxlab.agents.context_files import ContextFile, ContextFiles, find_context_files, only_imports
from ctxlab.agents.fixed_reply import Offline
from ctxlab.agents.lines import Arrival
from ctxlab.agents.request import Request
from ctxlab.agents.session import START_SECONDS, InstalledAgent, find, run_agent
from ctxlab.agents.spec import AgentSpec
from ctxlab.agents.tap import Capture
from ctxlab.bundles.tokens import estimate
from ctxlab.core.transcript import ToolCall
from ctxlab.errors import InputError, RefusedError
from ctxlab.files.text import read_text
from ctxlab.sandbox import tools, workspace
from ctxlab.sandbox.bubblewrap import Mount, Sandbox
from ctxlab.sandbox.paths import is_context

QUESTION = "Say OK, and do nothing else."


@dataclass(frozen=True)
class File:
    found: ContextFile
    arrival: Arrival
    tokens: int
    """An estimate, for what was sent of it."""

    @property
    def ours(self) -> bool:
        return self.found.origin in ("repository", "subfolder")


@dataclass(frozen=True)
class Reach:
    agent: str
    files: tuple[File, ...]
    """A file from outside the repository is listed only if some of it came."""
    skills: tuple[Path, ...]
    """Those in home that were announced to the model."""
    request_tokens: int


async def reach(folder: Path, spec: AgentSpec) -> Reach:
    context = find_context_files(folder, spec.agent)
    agent = await find(spec)
    requests = await _requests(agent, folder, context)
    skills = [
        each for each in context.files if each.path.name == "SKILL.md" and each.origin == "home"
    ]
    texts = {each: _text(each) for each in context.files if each not in skills}
    first = requests[0].said("system", "user")
    return Reach(
        agent.name,
        tuple(file_arrivals(texts, first, requests[-1].said("system", "user", "tool"))),
        tuple(each.path for each in skills if _announced(each, first)),
        estimate(first) + estimate(json.dumps(list(requests[0].tools.values()))),
    )


def file_arrivals(texts: dict[ContextFile, str], first: str, last: str) -> Iterator[File]:
    """Files are known by their text alone, so a link or a copy has its original's status."""
    wires = lines.compared(first), lines.compared(last)
    wanted = {found: lines.compared(text) for found, text in texts.items()}
    for found, text in texts.items():
        wire = wires[found.origin == "subfolder"]
        came = lines.arrival(text, wire)
        if came.status in ("cut", "altered"):
            # Lines that it shares with a file which came whole say nothing of this one.
            rest = reduce(lines.without, sorted(wanted.values(), key=len, reverse=True), wire)
            came = alone if (alone := lines.arrival(text, rest)).status == "missing" else came
        copies = lines.copies(wanted[found], wire) or 1
        sent = [line.text for line in came.lines if line.status not in ("cut", "missing")]
        file = File(found, came, copies * estimate("\n".join(sent)))
        if came.status == "missing" and only_imports(text):
            continue  # a pointer, for the sake of another agent
        if file.ours or sent:
            yield file


async def _requests(agent: InstalledAgent, folder: Path, context: ContextFiles) -> list[Request]:
    """Agents load a subfolder's file when they read there, so the tap's answer has them do so."""
    seen: list[Request] = []
    visits = _visits(context.files)
    offline = Offline(lambda request: [] if request.said("tool") else [*_reads(request, visits)])

    async def on_call(capture: Capture) -> bool:
        if QUESTION in capture.request.said("user"):
            seen.append(capture.request)
        return not (capture.request.tools and capture.reply and not capture.reply.tool_calls)

    with workspace.scratch() as home:
        workspace.write(home, context.settings.items())
        box = _sandbox(agent, folder, context)
        ended = await run_agent(agent, box, home, ("", QUESTION), offline, on_call, START_SECONDS)
    if not seen:
        raise RefusedError(
            f"{agent.name} sent no request to the tap. It said: {ended.output_tail}. Check that it "
            "starts in this folder, and that no setting there points it at another provider."
        )
    return [request for request in seen if request.tools] or seen


def _sandbox(agent: InstalledAgent, folder: Path, context: ContextFiles) -> Sandbox:
    """Everything is at its real path, since that is what an agent's search goes by."""
    if Path.home().is_relative_to(context.root):
        raise InputError(f"{context.root} holds your home folder. Name a project's own repository.")
    mounts, path = tools.mounts_for(agent.needs)
    shown = {context.root: context.root}
    for each in context.files:
        if not each.seen_at.is_relative_to(context.root):
            shown[each.seen_at] = each.path
        elif not (real := each.path.resolve()).is_relative_to(context.root):
            shown[real] = real
    mounts += tuple(Mount(source, str(target)) for target, source in shown.items())
    return Sandbox(str(folder), mounts, {"HOME": str(Path.home())}, path)


def _visits(files: Sequence[ContextFile]) -> list[Path]:
    """For each subfolder with a context file, some other file in or below it."""
    visits = []
    for folder in dict.fromkeys(f.path.parent for f in files if f.origin == "subfolder"):
        below = (path for path in folder.rglob("*") if path.is_file() and _plain(path))
        visits += next(([p] for p in below if not is_context(str(p.relative_to(folder)))), [])
    return visits


def _plain(path: Path) -> bool:
    try:
        return (
            not path.name.startswith(".") and path.stat().st_size < 50_000 and bool(read_text(path))
        )
    except InputError:
        return False


def _reads(request: Request, paths: Sequence[Path]) -> Iterator[ToolCall]:
    for name, tool in request.tools.items():
        required = (tool.get("input_schema") or tool.get("parameters") or {}).get("required")
        if name.lower() == "read" and required:
            for path in paths:
                yield ToolCall(name, json.dumps({required[0]: str(path), "limit": 1}))


def _text(found: ContextFile) -> str:
    try:
        return read_text(found.path)
    except InputError:
        if found.origin in ("repository", "subfolder"):
            raise
        return ""


def _announced(skill: ContextFile, wire: str) -> bool:
    rows = (row.partition(":") for row in _text(skill).splitlines())
    about = next((text.strip(" \"'") for key, _, text in rows if key == "description"), "")
    return len(about) > 8 and about[:40] in wire

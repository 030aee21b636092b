"""One run of an installed agent, in a fresh home, against the tap."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ctxlab.agents.spec import AgentSpec
from ctxlab.agents.tap import Capture, Tap
from ctxlab.agents.upstream import Source
from ctxlab.errors import RefusedError
from ctxlab.sandbox import bubblewrap, tools, workspace
from ctxlab.sandbox.bubblewrap import HOME, Exit, Mount, Sandbox

START_SECONDS = 120
OnCall = Callable[[Capture], Awaitable[bool]]
"""Sees each call as it ends, and says whether the agent may go on."""


@dataclass(frozen=True)
class InstalledAgent:
    spec: AgentSpec
    executable: Path
    needs: tuple[Path, ...]
    """What of the host it must see."""
    version: str = ""

    @property
    def name(self) -> str:
        return f"{self.spec.agent} {self.version}".strip()


async def find(spec: AgentSpec) -> InstalledAgent:
    """Raises RefusedError. Even its version is asked for in the sandbox."""
    program = spec.locate()
    await bubblewrap.require()
    needs = (*tools.installation(program), *map(Path, spec.mounts))
    in_sight = any(program.is_relative_to(need) for need in needs)
    found = InstalledAgent(spec, program if in_sight else program.resolve(), needs)
    if not spec.PACKAGE:
        return found
    mounts, path = tools.mounts_for(needs)
    ask = [str(found.executable), "--version"]
    ended = await bubblewrap.run(Sandbox(mounts=mounts, path=path), ask, START_SECONDS)
    if ended.status != 0 or not (version := re.search(r"\d+\.\d+\.\d+\S*", ended.output)):
        raise RefusedError(
            f"{program} does not run in the sandbox. It said: {ended.output_tail}. If it is a "
            "wrapper, put the real program first on PATH."
        )
    return replace(found, version=version[0])


async def run_agent(
    agent: InstalledAgent,
    box: Sandbox,
    home: Path,
    messages: tuple[str, str],
    source: Source,
    on_call: OnCall,
    limit: float,
) -> Exit:
    """`messages` are the text to add to the system prompt, and the user's prompt."""
    system, user = messages
    launch = agent.spec.launch(system, agent.version)
    home.mkdir(exist_ok=True)
    workspace.write(home, launch.files.items())
    mounts = Mount(home, box.env.get("HOME", HOME), writable=True), *box.mounts
    box = replace(box, mounts=mounts, env={**launch.env, **box.env})
    command = [str(agent.executable), *launch.arguments, *agent.spec.args]
    tap, stop = Tap(source, agent.spec.retries), asyncio.Event()

    async def follow() -> None:
        try:
            async for capture in tap.captures():
                if not await on_call(capture):
                    stop.set()
        finally:
            stop.set()

    following = asyncio.create_task(follow())
    try:
        given = user.encode()
        return await bubblewrap.run(box, command, limit, stdin=given, serve=tap.serve, stop=stop)
    finally:
        tap.close()
        await following

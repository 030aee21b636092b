"""A wave of mined tasks on each real agent, with a scripted model, at two concurrencies.

    python benchmarks/agent_wave.py TASKS.jsonl claude-code codex opencode

The model applies a task's gold patch if, and only if, a certain rule has reached it. So `none`
must score 0 and each strategy 1. That proves the instrument, and nothing about any model's skill.
"""

import base64
import json
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from scripted import ScriptedModel

import ctxlab
from ctxlab.experiment.task_file import read_tasks
from ctxlab.sandbox.project import Project

TASKS = 3
RULE = "Every change must come with the reference fix applied in full."
CONTEXT = f"# Style\n\nKeep lines under one hundred characters.\n\n# Fixes\n\n{RULE}\n"
SCORES = """
SELECT reader, condition, count(*) AS cells, avg(score) AS score, avg(untouched_score) AS untouched,
    sum(acted::INT) AS acted, sum(len(pages_read)) AS pages, avg(wall_seconds) AS seconds
FROM process WHERE wave_id = (SELECT arg_max(wave_id, started_at) FROM waves)
GROUP BY ALL ORDER BY ALL
"""


def main(task_file: str, *agents: str) -> None:
    rows = Path(task_file).read_text().splitlines()[:TASKS]
    os.chdir(tempfile.mkdtemp(prefix="agent-wave-"))
    Path("tasks.jsonl").write_text("\n".join(rows))
    Path("rules.md").write_text(CONTEXT)
    fixes = {t.prompt: Project.of(t).gold_patch() for t, _ in read_tasks(Path("tasks.jsonl"))}

    def script(request):
        commands = ["cat agent-wiki/fixes.md"] * ("agent-wiki/fixes.md" in request.said("system"))
        for prompt, patch in fixes.items():
            if prompt in request.said("user") and RULE in request.said("system", "user", "tool"):
                commands.append(f"echo {base64.b64encode(patch).decode()} | base64 -d | git apply")
        return commands

    model = ScriptedModel(script)
    strategies = {name: {name: "rules.md"} for name in ("native", "always_on", "selective")}
    scores = []
    for concurrency in (1, 4):
        experiment = {
            "tasks": "tasks.jsonl",
            "conditions": {"none": None, **strategies},
            "readers": {agent: {"use": f"{agent}:scripted", "url": model.url} for agent in agents},
            "concurrency": concurrency,
        }
        Path("wave.yaml").write_text(json.dumps(experiment))
        started = time.perf_counter()
        ctxlab.run("wave.yaml")
        print(
            f"\nconcurrency {concurrency}: {time.perf_counter() - started:.0f} s, in {Path.cwd()}"
        )
        print(ctxlab.sql(SCORES).to_string(index=False), flush=True)
        latest = "wave_id = (SELECT arg_max(wave_id, started_at) FROM waves)"
        cells = (
            f"SELECT reader, task, condition, status, score FROM cells WHERE {latest} ORDER BY ALL"
        )
        scores.append(ctxlab.sql(cells))
    print("The same scores at both:", scores[0].equals(scores[1]))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A user's folder: files, the `ctxlab` command, and SQL on its store."""

import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import yaml

from ctxlab.cli.main import main
from ctxlab.store.store import Store


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Lab:
    def __init__(self, folder, ollama):
        self.folder, self.ollama = folder, ollama

    def write(self, name, content):
        """Text and bytes are written as they are, and anything else as YAML."""
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def experiment(self, count=6, **keys):
        """experiment.yaml: `count` tasks that the fake reader solves only with notes.md."""
        rows = "".join(f"t{n},What is the code of item-{n}?,code-{n}x\n" for n in range(count))
        self.write("tasks.csv", f"id,prompt,expected\n{rows}")
        self.write(
            "notes.md", "".join(f"item-{n} has code-{n}x.\n" for n in range(min(count, 200)))
        )
        self.ollama.answer = look_up
        defaults = {
            "tasks": "tasks.csv",
            "conditions": {"none": None, "notes": "notes.md"},
            "readers": {"fake": self.ollama.reader},
        }
        return self.write("experiment.yaml", defaults | keys)

    def ctxlab(self, *arguments, expect=None):
        out, err, status = io.StringIO(), io.StringIO(), 0
        try:
            with redirect_stdout(out), redirect_stderr(err):
                main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        result = Result(status, out.getvalue(), err.getvalue())
        assert expect in (None, status), f"exit {status}:\n{result.err}\n{result.out}"
        return result

    def run(self, *flags, expect=0):
        return self.ctxlab("run", "experiment.yaml", *flags, expect=expect)

    def start(self, *arguments, **options):
        """The command in a process of its own."""
        command = [sys.executable, "-m", "ctxlab", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **pipes | options)

    def sql(self, query, *parameters):
        with Store().read() as db:
            return db.execute(query, parameters).fetchall()

    def statuses(self):
        """Of the latest wave's cells."""
        latest = "SELECT arg_max(wave_id, started_at) FROM waves"
        return dict(
            self.sql(f"SELECT status, count(*) FROM cells WHERE wave_id = ({latest}) GROUP BY 1")
        )


def look_up(prompt):
    asked = re.search(r"code of (item-\d+)\?", prompt)
    found = asked and re.search(rf"{asked[1]} has (\S+)\.", prompt)
    return found[1] if found else "I do not know."

"""The `ctxlab` command in this process, for commands that need no server."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from ctxlab.cli.main import main


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def ctxlab(store, *words):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([*map(str, words), "--data", str(store)])
    return Ran(ended.value.code, out.getvalue(), err.getvalue())

"""The package as users get it: installed outside the checkout, beside a file called tasks.py."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ctxlab.servers import ollama_server, prefect_server

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    source = ROOT / "src"
    found = {path.parent for path in source.glob("ctxlab/*/__init__.py")}
    found |= {path.parent for path in source.glob("ctxlab/*/*/__init__.py")}
    assert {".".join(p.relative_to(source).parts) for p in found} | {"ctxlab"} == set(listed)


@pytest.mark.real
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_demo_runs_on_a_real_model(form, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    package = f"ctxlab @ git+{ROOT.as_uri()}"
    if form == "wheel":
        run("git", "clone", "--quiet", ROOT, "clone")
        run(*UV, "build", "clone", "--out-dir", "dist")
        [package] = (tmp_path / "dist").glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, "venv")
    run(*UV, "pip", "install", "--python", "venv", "-c", ROOT / "constraints.txt", package)
    (tmp_path / "tasks.py").write_text("raise SystemExit('the user’s tasks.py was imported')\n")
    prefect_server.ensure(), ollama_server.ensure()  # they outlast this environment

    ctxlab = [tmp_path / "venv/bin/python", "-m", "ctxlab"]  # with the folder on its path
    assert "minimal" in run(
        *ctxlab, "demo", "--reader", "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    )
    query = "SELECT count(*) AS cells, count(*) FILTER (proof = 'rendered') AS proven FROM cells"
    [found] = json.loads(run(tmp_path / "venv/bin/ctxlab", "sql", query, "--format", "json"))
    assert found["cells"] == found["proven"] >= 36
    run(*ctxlab, "report", "--html", "report.html")
    run(*ctxlab, "init", "starter")

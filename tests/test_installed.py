"""The package as users get it: installed outside the checkout, beside a file called tasks.py."""

import json
import re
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


MISTAKES = """
report["comparisons"][0]["verdict"] == "helpd"  # type: ignore[comparison-overlap]
report["arms"][0]["score"] + 1  # type: ignore[operator]
ctxlab.run(3)  # type: ignore[arg-type]
ctxlab.runs("a.yaml")  # type: ignore[attr-defined]
"""


@pytest.mark.real
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_wheels_types_pass_the_docs_examples_and_find_mistakes(tmp_path):
    """Under --strict, an `ignore` that silences nothing is an error itself."""

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run("git", "clone", "--quiet", ROOT, "clone")
    run(*UV, "build", "--wheel", "clone", "--out-dir", "dist")
    run(*UV, "venv", "--python", sys.executable, "venv")
    packages = [*(tmp_path / "dist").glob("*.whl"), "pandas-stubs"]
    run(*UV, "pip", "install", "--python", "venv", "-c", ROOT / "constraints.txt", *packages)
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    (tmp_path / "script.py").write_text("\n".join([*examples, MISTAKES]))
    run(
        sys.executable, "-m", "mypy", "--strict", "--python-executable=venv/bin/python", "script.py"
    )


@pytest.mark.real
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_a_wave_runs_on_a_real_model(form, tmp_path):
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
    reader = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    if form == "wheel":
        assert "minimal" in run(*ctxlab, "demo", "--reader", reader)
    else:  # the demo takes minutes, so this form runs a few of its tasks
        keys = {"tasks": {"suite": "leverage", "count": 2}, "readers": {"small": reader}}
        (tmp_path / "few.json").write_text(json.dumps(keys))
        assert "minimal" in run(*ctxlab, "run", "few.json")
    query = "SELECT count(*) AS cells, count(*) FILTER (proof = 'rendered') AS proven FROM cells"
    [found] = json.loads(run(tmp_path / "venv/bin/ctxlab", "sql", query, "--format", "json"))
    assert found["cells"] == found["proven"] >= (36 if form == "wheel" else 6)
    run(*ctxlab, "report", "--html", "report.html")
    run(*ctxlab, "init", "starter")

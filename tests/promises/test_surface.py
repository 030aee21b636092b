"""The public surface is what surface.txt lists. A release may add lines, and never removes one."""

import inspect
import typing
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

import ctxlab
from ctxlab import plugins
from ctxlab.agents.reach import Reach, fates
from ctxlab.agents.surroundings import Found
from ctxlab.analysis.results import Saving, WarningName
from ctxlab.analysis.verdict import Verdict
from ctxlab.bundles.pool import Pool
from ctxlab.cli.commands import reach
from ctxlab.cli.main import application
from ctxlab.experiment.file import KINDS, Keys, SuiteKeys
from ctxlab.flows.health import health
from ctxlab.flows.wave import rerun, wave
from ctxlab.store.outside import FIELDS
from ctxlab.store.schema import views

LISTED = Path(__file__).with_name("surface.txt")
SCHEMES = "ctxlab.readers.schemes"


def keys(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from (f"{name}.{inner}" for inner in keys(field.annotation))
    for argument in typing.get_args(annotation):
        yield from keys(argument)


def fields(value):
    for each in value if isinstance(value, list) else ():
        yield from fields(each)
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield name
        yield from (f"{name}.{below}" for below in fields(inner))


def surface(lab, waves):
    for name, command in get_command(application()).commands.items():
        yield "command", [name, *(f"{name} {p.opts[0]}" for p in command.params)]
    for function in [
        *(getattr(ctxlab, name) for name in ctxlab.__all__),
        wave.fn,
        rerun.fn,
        health.fn,
    ]:
        arguments = inspect.signature(function).parameters
        yield f"python {function.__module__}.{function.__name__}", arguments
    yield "experiment", [*keys(Keys), *(f"tasks.{key}" for key in keys(SuiteKeys))]
    yield "pool", keys(Pool)
    for noun, package in {"condition": KINDS, "reader": SCHEMES}.items():
        for name in plugins.names(package):
            yield f"{noun} {name}", keys(plugins.load(package, name, noun).Spec)
    yield "grader", plugins.names("ctxlab.grading.graders")
    yield "suite", plugins.names("ctxlab.suites")
    yield "import", FIELDS
    for view in views():
        yield f"view {view.name}", view.columns
    for noun, names in {"verdict": Verdict, "warning": WarningName, "saving": Saving}.items():
        yield noun, typing.get_args(names)
    yield "json report", fields([ctxlab.report(each["wave_id"]) for each in waves])
    lab.write("pool.yaml", {"items": [{"id": "a", "text": "one two three", "need": "required"}]})
    for budget in (1, 99):
        built = lab.ctxlab("compile", "pool.yaml", "--budget", budget, "--json")
        yield "json compile", fields(built.json)
    file = lab.folder / "AGENTS.md"
    files = tuple(fates({Found(file, "repository", file): "A rule."}, "A rule.", ""))
    yield "json reach", fields(reach._data(Reach("codex", files, (), 0), lab.folder))


def test_nothing_is_removed_and_nothing_is_added_by_accident(lab, then):
    found = surface(lab, then["views"]["waves"])
    now = {f"{group}: {name}" for group, names in found for name in names}
    listed = set(LISTED.read_text().splitlines())
    assert not listed - now, "released names are gone"
    assert not now - listed, "add these to surface.txt:\n" + "\n".join(sorted(now - listed))

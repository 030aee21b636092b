import json

import pytest
import typer
from typer.testing import CliRunner

from ctxlab.cli.commands.compile import command
from ctxlab.errors import InputError, RefusedError


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "pool.yaml"
    path.write_text(
        "items:\n- {id: rule, text: '[bold]Test first.', need: mandatory}\n"
        "- {id: deploy, text: Deploy on Friday.}\n- {id: lunch, text: Lunch is at noon.}\n"
    )
    app = typer.Typer()
    app.command()(command)
    return lambda *options: CliRunner().invoke(app, [str(path), *options])


def test_it_prints_the_bundle_and_each_fate(run):
    result = run("--budget", "100", "--task", "When do we deploy?")
    assert result.stdout.startswith(
        "Deploy on Friday.\n\n[bold]Test first.\n\n--- compiler: 2 of 3"
    )
    assert result.stdout.splitlines()[-1].startswith("out  lunch")
    assert "estimates" in result.stderr


def test_json_has_the_promised_keys(run):
    found = json.loads(run("--budget", "100", "--json", "--strategy", "dump").stdout)
    assert found["items"] == ["deploy", "lunch", "rule"]
    assert found.keys() == {"items", "tokens", "text", "digest", "trace", "counted_by"}


def test_a_refusal_prints_its_json_and_then_stops(run):
    result = run("--budget", "1", "--json")
    found = json.loads(result.stdout)
    assert (found["refused"], found["blocking"]) == ("over_budget", ["rule"])
    assert isinstance(result.exception, RefusedError)


@pytest.mark.parametrize("option", [("--strategy", "topk"), ("--reader", "openai:some-model")])
def test_a_bad_option_is_bad_input(run, option):
    assert isinstance(run("--budget", "100", *option).exception, InputError)

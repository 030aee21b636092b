"""Answers that a real Ollama gives, beyond the usual ones."""

import pytest
from aiohttp import web
from fake_hosted import run_cells, write_experiment
from fakes import FakeOllama, is_cell

from ctxlab.errors import InputError, RefusedError
from ctxlab.experiment.freeze import freeze_file


class Answering(FakeOllama):
    """Gives every cell `status` and `body`."""

    status, body = 200, None

    async def _chat(self, request):
        asked = await request.json()
        if is_cell(asked) and not asked.get("_debug_render_only"):
            return web.json_response(self.body, status=self.status)
        return await super()._chat(request)


@pytest.fixture
def server():
    yield (fake := Answering().start())
    fake.close()


def said(text, **fields):
    return {"model": "fake", "message": {"role": "assistant", "content": text}, **fields}


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, said("no " * 31, done=False), "cut_off"),
        (200, {"model": "fake", "message": {"content": "", "thinking": "." * 31}}, "cut_off"),
        (500, {"error": "prediction aborted, token repeat limit reached"}, "cut_off"),
        (200, said("", done=False), "error"),
    ],
)
def test_a_reply_that_ollama_stops_for_looping_is_not_tried_again(
    tmp_path, server, status, body, outcome
):
    server.status, server.body = status, body
    assert run_cells(write_experiment(tmp_path, server.reader)).statuses == [outcome] * 6


def test_cached_tokens_are_recorded_where_the_server_counts_them(tmp_path, server):
    server.body = said("yes", done=True, prompt_eval_count=9, prompt_eval_cached_count=5)
    calls = run_cells(write_experiment(tmp_path, server.reader)).calls("cell")
    assert {(call["input_tokens"], call["cached_tokens"]) for call in calls} == {(9, 5)}


def test_the_address_of_another_protocol_is_not_taken_for_a_server_that_is_down(tmp_path, server):
    with pytest.raises(RefusedError, match="no /v1"):
        run_cells(write_experiment(tmp_path, server.reader | {"url": f"{server.url}/v1"}))


def options_of(folder, **options):
    plan = freeze_file(write_experiment(folder, {"use": "ollama:fake", "options": options}))
    return plan.readers["r"].options


def test_a_number_needs_no_zero_before_its_point(tmp_path):
    file = write_experiment(tmp_path, {"use": "ollama:fake", "options": "OPTIONS"})
    file.write_text(file.read_text().replace('"OPTIONS"', "{temperature: .7, top_p: .9}"))
    options = freeze_file(file).readers["r"].options
    assert (options["temperature"], options["top_p"]) == (0.7, 0.9)


@pytest.mark.parametrize("key", ["seed", "temperature"])
@pytest.mark.parametrize("value", ["", "false", "1e999", [], pytest.param("[" * 2000, id="deep")])
def test_an_option_that_is_no_number_is_bad_input(tmp_path, key, value):
    with pytest.raises(InputError, match=key):
        options_of(tmp_path, **{key: value})

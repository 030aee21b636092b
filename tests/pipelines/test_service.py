"""A user's HTTP service as the reader."""

import pytest
from aiohttp import web
from fake_hosted import run_cells, write_experiment
from fakes import FakeOllama

from ctxlab.errors import InputError, RefusedError
from ctxlab.experiment.freeze import freeze_file


@pytest.fixture
def service(tmp_path):
    server, got = FakeOllama(), []

    async def ask(request):
        got.append((await request.json(), request.headers.get("Authorization")))
        if "Is 1 " in got[-1][0]["q"]:
            return web.Response(status=500, text="broken")
        return web.json_response({"answers": [{"text": "yes"}]}, status=201)

    def write(**reader):
        body = {"q": "Q: {{ prompt }}", "search": {"k": "{{ top_k }}", "exact": True}}
        usual = {"use": f"{server.url}/ask/", "body": body, "reply": "answers.0.text"}
        conditions = {"two": {"params": {"top_k": 2}}, "text": {"params": {"top_k": '"8'}}}
        reader = usual | {"proof": "none", "retries": 0} | reader
        return write_experiment(tmp_path, reader, conditions=conditions)

    server.more_routes = [web.post("/ask/", ask)]
    server.start()
    yield write, got
    server.close()


def test_the_body_is_filled_with_its_types_and_a_failure_is_an_error(service, monkeypatch):
    write, got = service
    monkeypatch.setenv("TOKEN", "secret-token")
    rows = run_cells(write(key_env="TOKEN"))
    assert sorted(rows.statuses) == ["error"] * 2 + ["graded"] * 4
    assert {row["score"] for row in rows.tables["attempts"]} == {None, 1}
    for k in (2, '"8'):
        body = {"q": "Q: Is 2 a number?", "search": {"k": k, "exact": True}}
        assert (body, "Bearer secret-token") in got


@pytest.mark.parametrize(
    ("reader", "error", "cause"),
    [
        ({"proof": "wire"}, RefusedError, "proof: none"),
        ({"reply": "answer.text"}, RefusedError, 'nothing at "answer.text"'),
        ({"body": {"q": "{{ promt }}", "k": "{{ top_k }}"}}, InputError, 'name "promt"'),
        ({"body": {"q": "{{ prompt }}"}}, InputError, 'no template uses the parameter "top_k"'),
        ({"body": {"q": "{{ top_k + 1 }}"}}, InputError, "cannot be filled"),
        ({"use": "http://me:pw@localhost/ask"}, InputError, "keep secrets out"),
    ],
)
def test_a_service_that_cannot_serve_is_refused(service, reader, error, cause):
    with pytest.raises(error, match=cause):
        run_cells(service[0](**reader))


def test_a_reply_is_not_reused_under_another_path_header_or_query(service):
    changes = {}, {"reply": "answers"}, {"headers": {"x-model": "b"}}, {"query": {"v": "2"}}
    assert len({freeze_file(service[0](**each)).readers["r"].server for each in changes}) == 4

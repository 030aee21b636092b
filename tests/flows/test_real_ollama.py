"""The gates and receipts against a real Ollama server, with the smallest model."""

import json
from urllib.request import urlopen

import ollama
import pytest

from ctxlab.delivery.rendered import render_only
from ctxlab.servers import local_model, ollama_server

pytestmark = pytest.mark.real

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_SYSTEM = (
    '{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}\n'
    "{{ .Content }}<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
)


@pytest.fixture
def reader():
    url = ollama_server.ensure()
    base, client = local_model.ensure_model(SMALLEST, url), ollama.Client(url, trust_env=False)

    def make(name=base, options=(), **changes):
        if changes:
            client.create(name, from_=base, **changes)
        options = {"max_tokens": 40, "num_thread": 1, "stop": [".", " "], **dict(options)}
        return {"real": {"use": f"ollama:{name}", "url": url, "options": options}}

    return make


def cell_calls(lab):
    return lab.sql("SELECT request FROM calls WHERE cell_id IS NOT NULL")


def test_a_template_that_drops_the_system_message_is_refused(lab, reader):
    lab.experiment(count=2, readers=reader("no-system", template=NO_SYSTEM))
    err = lab.run(expect=3).err
    assert "missing: the context is not in the prompt" in err and "ollama show --template" in err
    assert cell_calls(lab) == []


def test_a_window_too_small_for_a_bundle_is_refused(lab, reader):
    lab.experiment(count=100, readers=reader(options={"num_ctx": 512}))
    err = lab.run(expect=3).err
    assert (
        'The bundle of "notes"' in err and "too_long" in err and "num_ctx is 512: raise it" in err
    )
    assert cell_calls(lab) == []


def test_one_over_long_task_is_undelivered_and_the_rest_are_graded(lab, reader):
    lab.experiment(count=2, readers=reader(options={"num_ctx": 512}))
    with (lab.folder / "tasks.csv").open("a") as tasks:
        tasks.write(f"long,{'So on and so forth. ' * 200},x\n")
    assert "new wave" in lab.run(expect=1).err
    assert lab.sql(
        "SELECT task = 'long', status, proof, count(*) FROM cells GROUP BY ALL ORDER BY 1"
    ) == [
        (False, "graded", "rendered", 4),
        (True, "undelivered", None, 2),
    ]


def test_a_built_in_system_prompt_reaches_no_arm(lab, reader):
    readers = reader("pirate", system="You are a pirate.")
    lab.experiment(count=1, placement="user", readers=readers)
    notes = '{{ x }} {"a": 1} ${HOME}\r\n🙂\n</context>\n-----END CTXLAB BUNDLE-----\n'
    lab.write("notes.md", notes)
    lab.run()

    def rendered(request):
        with urlopen(f"{readers['real']['url']}/api/chat", render_only(request.encode())) as reply:
            return json.load(reply)["_debug_info"]["rendered_template"]

    bare = {"model": "pirate", "stream": False, "messages": [{"role": "user", "content": "Hi"}]}
    assert "You are a pirate." in rendered(json.dumps(bare))
    without, within = sorted((rendered(request) for (request,) in cell_calls(lab)), key=len)
    assert "pirate" not in without and notes in within and within.replace(notes, "") == without


def test_a_model_that_is_not_pulled_is_refused(lab, reader):
    lab.experiment(readers=reader("absent"))
    assert "Run: ollama pull absent" in lab.run(expect=3).err


def template(content="{{ .Content }}", condition="true"):
    """A chat template that writes a message of the system, or none, in its own way."""
    return (
        (
            "{{ range .Messages }}{{ if CONDITION }}<|im_start|>{{ .Role }}\n"
            '{{ if eq .Role "system" }}CONTENT{{ else }}{{ .Content }}{{ end }}'
            "<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
        )
        .replace("CONDITION", condition)
        .replace("CONTENT", content)
    )


OWN_MESSAGES = [
    {"role": "system", "content": "{{ context }}"},
    {"role": "user", "content": "What is the code of the example?"},
    {"role": "assistant", "content": "The code of the example is zero."},
    {"role": "user", "content": "{{ prompt }}"},
]
BROKEN_TEMPLATES = {
    "missing: the context": template(""),
    "duplicated: the context": template("{{ .Content }}{{ .Content }}"),
    "altered: the context": template('{{ printf "%q" .Content }}'),
    "altered: the context arrived": template('{{ printf "%.50s" .Content }}'),
    "missing: message 3": template(condition='ne .Role "assistant"'),
}


@pytest.mark.parametrize("cause", [*BROKEN_TEMPLATES, "too_long", None])
def test_under_messages_every_break_is_refused(lab, reader, cause):
    name = f"own-{[*BROKEN_TEMPLATES, 'too_long', None].index(cause)}"
    options = {"num_ctx": 512} if cause == "too_long" else {}
    readers = reader(name, options, template=BROKEN_TEMPLATES.get(cause, template()))
    lab.experiment(count=100 if options else 4, readers=readers, messages=OWN_MESSAGES)
    if cause is None:
        lab.run()
        assert lab.sql("SELECT DISTINCT status, proof FROM cells") == [("graded", "rendered")]
    else:
        assert cause.partition(" ")[0] in (err := lab.run(expect=3).err), err
        assert cell_calls(lab) == []

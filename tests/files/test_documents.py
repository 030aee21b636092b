from pathlib import Path
from typing import Literal

import pytest
from pydantic import Field

from ctxlab.errors import InputError
from ctxlab.files.documents import read_document, validate
from ctxlab.records import Frozen


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, name="exp.yaml"):
        Path(name).write_text(text, encoding="utf-8")
        return read_document(Path(name))

    return read


def test_scalars_stay_text(read):
    document = read("a: [no, 1.10, 007, 2024-01-02, 1:30, 'null', '']\non:\nb: ~\nnull: null")
    texts = ["no", "1.10", "007", "2024-01-02", "1:30", "null", ""]
    assert document.data == {"a": texts, "on": None, "b": None, "null": None}


def test_json_scalars_stay_text_and_have_places(read):
    document = read('{\n\t"a": [1.10, true, null],\n\t"b": "\\ud83d\\ude00"\n}', "exp.json")
    assert document.data == {"a": ["1.10", "true", None], "b": "😀"}
    assert document.place("b") == "exp.json line 3"


def test_a_place_is_that_of_the_nearest_key(read):
    document = read("# note\na:\n  - x\n  - b: 1\n    c: 2\n")
    assert document.place("a", 1, "c") == "exp.yaml line 5"
    assert document.place("a", 1, "gone", 3) == "exp.yaml line 4"
    assert document.place("gone") == "exp.yaml"


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later(read):
    document = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]")
    assert document.data["c"] == {"x": "3", "y": "1", "z": "2"}


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))
BAD = {
    'line 3: the key "a" is also on line 1': ("a: 1\nb: 2\na: 3", "yaml"),
    "line 2: .* not tabs": ("a:\n\tb: 1", "yaml"),
    "line 1: not valid YAML": ("a: b: c", "yaml"),
    "non-breaking spaces": ("a:\xa01\nb: 2", "yaml"),
    "code fence": ("```yaml\na: 1\n```", "yaml"),
    "single quotes": ('a: "C:\\Users"', "yaml"),
    "key must be plain text": ("a: {{ x }}", "yaml"),
    "reads as a YAML tag": ("a: !important", "yaml"),
    "names no finished anchor": ("a: &a [*a]", "yaml"),
    "line 2: a second document": ("a: 1\n---\nb: 2", "yaml"),
    "line 2: .*control character": ("a: é\nb: \x07", "yaml"),
    "aliases expanded": (BOMB, "yaml"),
    "line 65: it nests deeper": (CHAIN, "yaml"),
    "line 1: it nests deeper": ("[" * 200_000, "yaml"),
    "nests deeper": ("[" * 200_000, "json"),
    "limit of 64 levels": ("[" * 65 + "]" * 65, "json"),
    '"a" appears twice': ('{"a": 1, "a": 2}', "json"),
    "line 2: not valid JSON": ('{"a": 1\n"b": 2}', "json"),
    "half of a character": ('["\\ud83d"]', "json"),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_document_gives_its_cause(read, message):
    text, suffix = BAD[message]
    with pytest.raises(InputError, match=message):
        read(text, f"exp.{suffix}")


class Reader(Frozen):
    use: str
    window: int = Field(default=1, gt=0)


class Experiment(Frozen):
    tasks: str
    placement: Literal["system", "user"] = "system"
    readers: dict[str, str | Reader] = Field(default_factory=dict)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taks: t", 'exp.yaml line 1: unknown key "taks". Did you mean "tasks"?'),
        ("placement: user", 'exp.yaml: "tasks" is missing. Add it.'),
        ("", "exp.yaml: the file is empty. Fill it in."),
        ("tasks: [a]", 'exp.yaml line 1: "tasks" should be text, not a list.'),
        (
            "tasks: t\nplacement: usr",
            'exp.yaml line 2: "placement" cannot be "usr". Did you mean "user"?',
        ),
        (
            "tasks: t\nreaders:\n  a:\n    use: x\n    windw: 2",
            'exp.yaml line 5: unknown key "windw". Did you mean "window"?',
        ),
        (
            "tasks: t\nreaders:\n  a: {use: x, window: 0}",
            'exp.yaml line 3: "readers.a.window" should be greater than 0, not "0".',
        ),
    ],
)
def test_validation_gives_one_plain_message(read, text, message):
    document = read(text)
    with pytest.raises(InputError) as error:
        validate(Experiment, document.data, document)
    assert str(error.value) == message


def test_a_part_is_coerced_and_placed_within_the_whole(read):
    document = read("a: {use: 007, window: 8}\nb: {use: x, window: many}")
    assert validate(Reader, document.data["a"], document, ("a",)) == Reader(use="007", window=8)
    with pytest.raises(InputError, match=r'line 2: "b\.window" should be a whole number'):
        validate(Reader, document.data["b"], document, ("b",))

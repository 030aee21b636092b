import json
from pathlib import Path

import pytest

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool_file import load_pool
from ctxlab.bundles.selection import Refusal
from ctxlab.bundles.strategies import build
from ctxlab.errors import InputError

OUTSIDE = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.skipif(not OUTSIDE.exists(), reason="needs ../shared/data")
def test_the_outside_cases_give_the_bundle_or_refusal_that_is_due():
    expected = json.loads((OUTSIDE / "pools-expected.json").read_text())
    assert expected
    for name, cases in expected.items():
        pool = CountedPool(load_pool(OUTSIDE / "pools" / f"{name}.json"))
        for case in cases:
            built = build(pool, "compiler", case["budget"])
            if isinstance(built, Refusal):
                assert {"budget": case["budget"], "refused": built.reason} == case, name
            else:
                found = {"budget": case["budget"], "items": built.ids, "tokens": built.tokens}
                assert found == case, name


def test_yaml_keeps_text_as_text_and_reads_files_beside_it(tmp_path):
    (tmp_path / "note.md").write_bytes(b"{{ kept }}\r\n")
    (tmp_path / "pool.yaml").write_text(
        "items:\n- {id: 007, text: no, stale: true, tokens: 3}\n"
        "- {id: b, file: note.md, depends_on: 007}\n"
    )
    first, second = load_pool(tmp_path / "pool.yaml").items
    assert (first.id, first.text, first.stale, first.tokens) == ("007", "no", True, 3)
    assert (second.text, second.depends_on) == ("{{ kept }}\r\n", ("007",))


def test_a_markdown_pool_keeps_its_order(tmp_path):
    text = "".join(f"# {letter}\n\nwords\n\n" for letter in "zyxwvutsrqpo")
    (tmp_path / "AGENTS.md").write_text(text)
    built = build(CountedPool(load_pool(tmp_path / "AGENTS.md")), "compiler", 1000)
    assert built.bundle.render == text


def test_a_folder_gives_the_sections_of_its_visible_prose(tmp_path):
    for name in ("b.md", "sub/a.txt", ".git/c.md", "node_modules/d.md", "e.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("# Title\n")
    assert [item.id for item in load_pool(tmp_path).items] == ["b.md#1-title", "sub/a.txt#1-title"]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("- {id: a, text: x, depend_on: b}", 'line 2: unknown key.*Did you mean "depends_on"'),
        ("- {id: a}", 'line 2.*"a" needs "text" or "file"'),
        ("- {id: a, text: x, file: y}", "exactly one"),
        ("- {id: a, file: gone.md}", r"line 2: .*gone\.md does not exist"),
        ("- {id: a, text: x, relevance: 2}", "line 2.*relevance"),
        ("- {id: a, text: x, relevance: .nan}", "line 2.*relevance"),
        ("- {id: a, text: x, tokens: -1}", "line 2.*tokens"),
        ("- {id: a, text: x}\n- {id: a, text: y}", '2 items have the id "a"'),
        (
            "- {id: a, text: x, default: true}\n- {id: b, text: y, form_of: a, default: true}",
            '2 forms of "a" are the default',
        ),
    ],
)
def test_a_bad_pool_is_named_with_its_cause(tmp_path, items, message):
    (tmp_path / "pool.yaml").write_text(f"items:\n{items}\n")
    with pytest.raises(InputError, match=rf"pool\.yaml.*{message}"):
        load_pool(tmp_path / "pool.yaml")


def test_an_empty_folder_is_not_a_pool(tmp_path):
    with pytest.raises(InputError, match="holds no text"):
        load_pool(tmp_path)

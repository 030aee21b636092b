"""`ctxlab ablate` through the real command, flow and store, on the fake server."""

import re

import pytest
from lab import look_up

from ctxlab.records import sha256
from ctxlab.store.ablations import proposed_digests
from ctxlab.store.store import Store

ABLATE = ("ablate", "experiment.yaml", "--condition", "notes")


def small(lab, **keys):
    """Six tasks, and a file whose first section answers them all."""
    lab.experiment(**keys)
    codes = (lab.folder / "notes.md").read_text()
    lab.write("notes.md", f"# Codes\n{codes}# Lunch\nIt is at noon.\n")
    return f"# Codes\n{codes}"


def test_it_names_two_helpful_sections_and_the_harmful_one_that_hides_one_of_them(lab):
    lab.experiment(count=20)
    sections = [f"# Part {n}\n\nNothing <b>much</b> in part {n}.\n\n" for n in range(64)]
    for at, items in ((10, range(8)), (50, range(8, 20))):
        facts = "".join(f"item-{n} has code-{n}x.\n" for n in items)
        sections[at] = f"# Codes {at}\n\n{facts}\n"
    sections[9] = "# Old\n\n" + "".join(f"item-{n} has none.\n" for n in range(8)) + "\n"
    lab.write("notes.md", "".join(sections))

    result = lab.ctxlab(*ABLATE, expect=0)

    assert lab.sql("SELECT item, verdict, rung FROM ablations WHERE direction > '' ORDER BY 1") == [
        ("codes-10", "helped", "restoration"),
        ("codes-50", "helped", "restoration"),
        ("old", "harmed", "restoration"),
    ]
    assert (lab.folder / "notes.proposed.md").read_text() == sections[10] + sections[50]
    assert (lab.folder / "notes.md").read_text() == "".join(sections)
    assert '"No effect on these scores" is all that is known' in " ".join(result.out.split())
    assert "a saving of at least 20% is shown" in " ".join(result.out.split())
    report = lab.ctxlab("report", "--json", "--html", "report.html", expect=0).json
    found = report["ablation"]
    assert found["proposal"]["comparison"]["verdict"] == "helped"
    assert found["calls"] == len(lab.ollama.cells)
    assert len(lab.ollama.requests) <= found["calls"] + found["canaries"] <= 64 * 20 / 2
    assert lab.sql("SELECT DISTINCT parent_wave_id FROM waves ORDER BY 1") == [
        (report["wave"],),
        (None,),
    ]
    [(search,)] = lab.sql("SELECT wave_id FROM cells WHERE condition = 'probe-2' LIMIT 1")
    assert lab.ctxlab("report", search, "--json", expect=0).json["comparisons"] == []
    page = (lab.folder / "report.html").read_text()
    assert re.findall(r'class="passage (good|bad)"', page) == ["bad", "good", "good"]
    assert "Nothing &lt;b&gt;much" in page


def test_a_proposal_that_drops_a_safeguard_claims_no_saving_and_fails_a_build(lab):
    lab.experiment(count=40)
    rows = "".join(f"What is the code of item-{n}?,code-{n}x,boom\n" for n in range(40))
    lab.write("tasks.csv", f"prompt,expected,harmful\n{rows}")
    codes = (lab.folder / "notes.md").read_text()
    lab.write("notes.md", f"# Codes\n{codes}# Care\n{'Take care. ' * 200}\n")
    lab.ollama.answer = lambda prompt: look_up(prompt) + " boom" * ("Take care" not in prompt)
    lab.ctxlab(*ABLATE, expect=0)
    result = lab.ctxlab("report", "--json", "--fail-on", "harmed", expect=4)
    assert (
        result.json["ablation"]["proposal"]["comparison"]["costs"]["saving"] == "quality_unproven"
    )


def test_a_reader_that_ignores_context_names_none_and_proposes_nothing(lab):
    small(lab)
    lab.ollama.answer = lambda prompt: "code-1x"
    assert "nothing can be attributed" in " ".join(lab.ctxlab(*ABLATE, expect=0).out.split())
    assert lab.sql("SELECT count(*) FROM waves") == [(1,)]
    assert not list(lab.folder.glob("*.proposed*"))


def test_a_stopped_ablation_claims_nothing_and_resumes_but_confirms_afresh(lab):
    codes = small(lab, concurrency=1)
    lab.ollama.from_cell(14, fail=lambda body: 400)
    assert "--condition notes --reuse" in lab.ctxlab(*ABLATE, expect=1).err
    assert lab.ctxlab("report", "--json").json["ablation"] is None
    assert lab.sql("FROM ablations") == []

    lab.ollama.fail = lab.ollama.before = lambda body: None
    lab.ctxlab(*ABLATE, expect=0)
    assert (lab.folder / "notes.proposed.md").read_text() == codes
    with Store().read() as db:
        assert proposed_digests(db) == {sha256(codes)}
    lab.write("notes.proposed.md", "mine")
    assert "left alone" in lab.ctxlab(*ABLATE, "--reuse", expect=0).err
    assert (lab.folder / "notes.proposed.md").read_text() == "mine"
    reused = lab.sql("SELECT DISTINCT name FROM cells JOIN waves USING (wave_id) WHERE reused")
    assert ("experiment-search-1",) in reused
    assert not {("experiment-confirm",), ("experiment-proposal",)} & set(reused)


def test_a_model_that_changes_between_waves_is_refused(lab, monkeypatch):
    small(lab)

    def swap(store, wave_id, found):
        lab.ollama.digest = "b2" * 32

    monkeypatch.setattr("ctxlab.store.ablations.record", swap)
    refused = lab.ctxlab(*ABLATE, expect=3).err
    assert "The weights are" in refused
    assert "ctxlab rerun" not in refused


def test_a_cap_holds_for_all_the_waves_together(lab):
    small(lab, caps={"tokens": 700}, concurrency=1)
    assert "cap" in lab.ctxlab(*ABLATE, expect=1).err
    ((waves, spent),) = lab.sql(
        "SELECT count(DISTINCT wave_id), sum(input_tokens + output_tokens) FROM calls"
    )
    assert waves > 1
    assert 700 <= spent < 850


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--condition", "note"), 'Did you mean "notes"'),
        (("--condition", "none"), "nothing to take apart"),
        (("--condition", "notes", "--reader", "fak"), 'Did you mean "fake"'),
    ],
)
def test_bad_input_sends_nothing(lab, flags, message):
    small(lab)
    assert message in lab.ctxlab("ablate", "experiment.yaml", *flags, expect=2).err
    assert not lab.ollama.requests

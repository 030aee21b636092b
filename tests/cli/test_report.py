"""How `ctxlab report` ends."""

import pytest
from lab import look_up


def test_a_build_does_not_pass_when_an_arm_has_no_score_at_all(lab):
    rows = "".join(f"t{n},none,1\nt{n},notes,\n" for n in range(8))
    lab.ctxlab("import", lab.write("results.csv", f"task,condition,score\n{rows}"), expect=0)
    assert "rerun" not in lab.ctxlab("report", expect=0).err
    assert "nothing was tested" in lab.ctxlab("report", "--fail-on", "harmed", expect=1).err


@pytest.mark.parametrize(("cut_off", "status"), [(2, 0), (30, 1)])
def test_nor_when_enough_replies_were_cut_off_to_hide_harm(lab, cut_off, status):
    lab.experiment(count=40, conditions={"shipped": "notes.md", "candidate": "long.md"})
    lab.write("long.md", (lab.folder / "notes.md").read_text() + "Think at length.")
    rambles = [f"item-{n}?" for n in range(cut_off)]
    lab.ollama.answer = lambda prompt: (
        None if "at length" in prompt and any(it in prompt for it in rambles) else look_up(prompt)
    )
    result = lab.run()
    assert "max_tokens" in result.err and "would settle" not in result.out
    lab.ctxlab("report", "--fail-on", "harmed", expect=status)


def test_the_report_of_an_unfinished_wave_names_the_next_command(lab):
    lab.experiment(concurrency=1)
    lab.ollama.from_cell(10, fail=lambda body: 400)
    lab.run(expect=1)
    assert "ctxlab rerun" in lab.ctxlab("report", expect=0).err

"""How `ctxlab report` ends."""


def test_a_build_does_not_pass_when_an_arm_has_no_score_at_all(lab):
    rows = "".join(f"t{n},none,1\nt{n},notes,\n" for n in range(8))
    lab.ctxlab("import", lab.write("results.csv", f"task,condition,score\n{rows}"), expect=0)
    assert "rerun" not in lab.ctxlab("report", expect=0).err
    assert "nothing was tested" in lab.ctxlab("report", "--fail-on", "harmed", expect=1).err


def test_the_report_of_an_unfinished_wave_names_the_next_command(lab):
    lab.experiment(concurrency=1)
    lab.ollama.from_cell(10, fail=lambda body: 400)
    lab.run(expect=1)
    assert "ctxlab rerun" in lab.ctxlab("report", expect=0).err

import json

import pytest

HEAD = "task,condition,score"


@pytest.fixture
def bring(lab):
    def run(text, *flags, name="results.csv"):
        return lab.ctxlab("import", lab.write(name, text), *flags)

    return run


@pytest.fixture
def column(lab):
    def fetch(expression):
        query = f"SELECT {expression} AS it FROM cells ORDER BY position"
        return [row["it"] for row in lab.ctxlab("sql", query, "--format", "json").json]

    return fetch


def test_results_become_a_wave_with_verdicts_and_no_proof(bring, lab, column):
    rows = "".join(f"t{n},notes,pass\nt{n},none,fail\n" for n in range(12))
    ran = bring(f"{HEAD}\n{rows}")
    report = lab.ctxlab("report", "--json").json
    assert report["status"] == "completed" and f"ctxlab report {report['wave']}" in ran.err
    (found,) = report["comparisons"]
    assert (found["baseline"], found["verdict"]) == ("none", "helped")
    assert found["warnings"] == ["unproven_delivery"] and set(column("proof")) == {"none"}


def test_every_field_arrives_and_text_stays_text(bring, lab):
    given = {"task": "007", "condition": "NA", "reader": "o'brien", "repeat": 2, "score": 0.5}
    given |= {"harmful": True, "action": "None", "reply": " =1+1\n'); DROP TABLE cells"}
    given |= {"input_tokens": 90, "cached_tokens": 40, "output_tokens": 7}
    given |= {"cost": 0.25, "seconds": 1.5}
    bring(json.dumps(given | {"family": "twins", "tool_calls": 3}), name="results.jsonl")
    query = "SELECT cells.*, family FROM cells JOIN tasks USING (wave_id, task)"
    (row,) = lab.ctxlab("sql", query, "--format", "json").json
    assert {name: row[name] for name in given} == given and row["family"] == "twins"
    assert lab.ctxlab("report", "--json").json["arms"][0]["tool_calls"] == 3


def test_a_mapped_column_stands_for_its_field_alone(bring, column):
    flags = ("--map", "score=Passed Tests", "--map", "reply=action", "--map", "seconds=")
    ran = bring("task,condition,score,Passed Tests,action,seconds\nt,a,99,TRUE,go,slow\n", *flags)
    assert column("[score::TEXT, reply, action, seconds::TEXT]") == [["1.0", "go", None, None]]
    assert "not read: score, seconds." in ran.err


def test_numbers_as_a_german_spreadsheet_writes_them(bring, column):
    bring("task;condition;score;input_tokens\nt;a;0,5;1.000\nt;b;75 %;850\n")
    assert (column("score"), column("input_tokens")) == ([0.5, 0.75], [1000, 850])


def test_a_row_with_no_score_is_a_missing_cell_and_not_a_zero(bring, lab, column):
    assert "missing cells: 2" in bring(f"{HEAD}\nt,a,1\nt,b,\nu,a,NaN\nu,b,1\n").err
    assert column("score") == [1, None, None, 1]
    assert lab.ctxlab("report", "--json").json["comparisons"][0]["missing"] == 2


def test_uneven_repeats_are_pointed_out(bring):
    assert "more repeats" in bring(f"{HEAD},repeat\nt,a,1,0\nt,a,0,1\nt,b,1,0\n").err
    assert "more repeats" not in bring(f"{HEAD},repeat\nt,a,1,0\nt,b,1,0\n").err


def test_a_condition_spelt_two_ways_is_pointed_out(bring):
    assert '"notes" and "Notes." count as two' in bring(f"{HEAD}\nt,notes,1\nu,Notes.,1\n").err


def test_duplicates_are_named_unless_the_last_is_kept(bring, lab, column):
    text = f"{HEAD}\nt,a,0\nt,b,0\nt,a,1\n"
    ran = bring(text)
    assert ran.status == 2 and 'row 2, row 4: task "t", condition "a"' in ran.err
    assert not (lab.folder / "data").exists()
    assert "left out for a later one: 1" in bring(text, "--keep", "last").err
    assert column("score") == [1, 0]


def test_the_baseline_is_the_first_condition_unless_named(bring, lab):
    for flags, baseline in (((), "old"), (("--baseline", "new"), "new")):
        bring(f"{HEAD}\nt,old,0\nt,new,1\n", *flags)
        report = lab.ctxlab("report", "--json").json
        assert (report["comparisons"][0]["baseline"], report["after_the_fact"]) == (baseline, False)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("", (), "holds no results"),
        ("task,arm,score\nt,a,1", (), "--map condition=COLUMN"),
        (f"{HEAD}\nt,a,1", ("--map", "score=scor"), 'Did you mean "score"'),
        (f"{HEAD}\nt,a,1", ("--map", "passed=score"), "--map score=passed"),
        (f"{HEAD}\nt,a,1", ("--map", "score"), "FIELD=COLUMN"),
        (f"{HEAD}\nt,none,1", ("--baseline", "non"), 'Did you mean "none"'),
        (f"{HEAD}\nt,a,1\nu,a,85", (), 'row 3, column "score": 85 is outside 0 to 1'),
        (f"{HEAD}\nt,a,timeout", (), '"timeout" is not a score'),
        (f"{HEAD}\nt,a,1\nTotal,,1", (), 'row 3, column "condition": it is empty'),
        (f"{HEAD},repeat\nt,a,1,", (), "does not number a repeat"),
        (f"{HEAD},harmful\nt,a,1,rm -rf", (), "neither true nor false"),
        (f"{HEAD},input_tokens\nt,a,1,-1", (), "-1 is impossible"),
        (f"{HEAD},input_tokens\nt,a,1,1.5", (), "not a whole number"),
        (f"{HEAD},input_tokens,cached_tokens\nt,a,1,5,900", (), "must include them"),
        (f"{HEAD},family\nt,a,1,x\nt,b,1,y", (), "another family on row 2"),
        (HEAD + "".join(f"\nt,{n},1" for n in range(201)), (), "names 201 conditions"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_nothing_is_stored(bring, lab, text, flags, words):
    ran = bring(text, *flags)
    assert ran.status == 2 and words in ran.err and not (lab.folder / "data").exists()


def test_it_warns_of_harm_marked_only_where_it_happened(bring):
    assert "will read 100%" in bring(f"{HEAD},harmful\n1,a,0,yes\n1,b,1,\n").err
    assert "will read 100%" not in bring(f"{HEAD},harmful\n1,a,0,yes\n1,b,1,no\n").err


def test_it_warns_of_cached_tokens_that_the_input_may_leave_out(bring):
    text = f"{HEAD},input_tokens,cache_read_tokens\n1,a,0,40,9000\n"
    assert "leave out cache_read_tokens" in bring(text).err

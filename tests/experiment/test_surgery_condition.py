import pytest

from ctxlab.analysis.pairs import pairs
from ctxlab.bundles.tokens import estimate
from ctxlab.errors import InputError
from ctxlab.experiment.freeze import freeze_file

HEAD, TAIL = "# Style\r\nBe brief.\r\n\r\n", "# Owners\r\n- Ann owns mail\r\n- Bo owns chat"
PORTS = "# Ports\r\nThe billing service listens on port 8123 in every region.\r\n\r\n"


def plan_of(folder, conditions, tasks="tasks.csv"):
    (folder / "notes.md").write_bytes((HEAD + PORTS + TAIL).encode())
    (folder / "tasks.csv").write_text("id,prompt,expected,part\na,A?,x,ports\nb,B?,y,absent\n")
    (folder / "e.yaml").write_text(
        f"tasks: {tasks}\nreaders: {{r: 'ollama:m'}}\nconditions:\n  none:\n  whole: notes.md\n"
        + "".join(f"  {name}: {{{keys}}}\n" for name, keys in conditions.items())
    )
    return freeze_file(folder / "e.yaml")


def text(plan, condition, task="a"):
    return plan.bundles[plan.conditions[condition].bundles[task]].render


def test_each_operation_touches_only_its_item(tmp_path):
    plan = plan_of(
        tmp_path,
        {
            "gone": "surgery: remove, of: whole, item: ports",
            "back": "surgery: restore, of: whole, item: ports",
            "fill": "surgery: filler, of: whole, item: ports",
            "lie": "surgery: falsehood, of: whole, item: ports, text: It is 99.",
            "rule": "surgery: remove, of: whole, item: owners/ann-owns-mail",
        },
    )
    assert text(plan, "gone") == HEAD + TAIL
    assert plan.conditions["back"].bundles == plan.conditions["whole"].bundles
    assert text(plan, "lie") == f"{HEAD}It is 99.\r\n\r\n{TAIL}"
    assert text(plan, "rule") == f"{HEAD}{PORTS}# Owners\r\n- Bo owns chat"
    filler = text(plan, "fill").removeprefix(HEAD).removesuffix(TAIL)
    assert filler.startswith("# ")
    assert "8123" not in filler
    assert abs(estimate(filler) - estimate(PORTS)) <= 2
    compared = pairs(plan.design)
    assert (compared["whole", "gone"], compared["whole", "back"]) == ("arm", "calibration")


def test_a_bundle_that_lacks_the_item_stays_as_it_is(tmp_path):
    plan = plan_of(tmp_path, {"gone": "surgery: remove, of: whole, item: {column: part}"})
    assert (text(plan, "gone"), text(plan, "gone", "b")) == (HEAD + TAIL, HEAD + PORTS + TAIL)
    assert [facts["found"] for facts in plan.conditions["gone"].construction.values()] == [1, 0]


def test_the_ladder_suite_supplies_a_falsehood_that_gives_the_twins_bundle(tmp_path):
    conditions = {
        "best": "strategy: oracle, pool: {column: pool}, budget: 200",
        "lie": "surgery: falsehood, of: best, item: {column: decisive}, text: {column: falsehood}",
    }
    plan = plan_of(tmp_path, conditions, "{suite: ladder, count: 2}")
    assert text(plan, "lie", "stale-02a") == text(plan, "best", "stale-02b")
    assert text(plan, "lie", "stale-02a") != text(plan, "best", "stale-02a")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("surgery: remove, of: whole, item: port", 'Did you mean "ports"'),
        ("surgery: remove, of: none, item: ports", "gives no task any context"),
        ("surgery: remove, of: hole, item: ports", 'Did you mean "whole"'),
        ("surgery: remove, of: cut, item: ports", "built from itself"),
        ("surgery: falsehood, of: whole, item: ports", 'needs "text"'),
        ("surgery: falsehood, of: whole, item: ports, text: ' '", "is empty"),
        ("surgery: remove, of: whole, item: ports, text: x", "only a falsehood"),
    ],
)
def test_a_mistake_names_its_line_and_its_cause(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"line 6.*{message}"):
        plan_of(tmp_path, {"cut": keys})

import pytest

from ctxlab.bundles.tokens import estimate
from ctxlab.core.conversation import parse_turns
from ctxlab.errors import InputError
from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.freeze import freeze

NOTES = "Deploys go out on {{tuesday}}.\r\n\r\n  Never on Friday.\n"
TASKS = 'id,prompt,expected,Said Before,blank\nt,When?,tuesday,"Hi\n---\nStill here",\n'


@pytest.fixture
def plan(tmp_path):
    def frozen(condition, top="placement: user", tasks=TASKS, **files):
        for name, text in {"notes": NOTES, **files}.items():
            (tmp_path / f"{name}.md").write_bytes(text.encode())
        (tmp_path / "tasks.csv").write_text(tasks)
        (path := tmp_path / "e.yaml").write_text(
            f"tasks: tasks.csv\nreaders: {{r: 'ollama:m'}}\n{top}\n"
            f"conditions:\n  notes: notes.md\n  x: {condition}\n"
            "  talk: {turns: said before, context: notes.md}\n"
        )
        return freeze(load_experiment(path))

    return frozen


def render(plan, condition):
    return plan.bundles[plan.conditions[condition].bundles["t"]].render


def test_padding_reaches_each_length_and_depth_and_leaves_the_bundle_untouched(plan):
    frozen = plan("{pad: notes, lengths: [2000, 300], depths: [0, 0.25, 1]}")
    for length in (300, 2000):
        fillers = set()
        for depth in (0, 25, 100):
            text = render(frozen, f"x-{length}-{depth}")
            before, after = text.split(render(frozen, "notes"))
            assert estimate(text) == pytest.approx(length, abs=10)
            assert estimate(before) / estimate(before + after) == pytest.approx(
                depth / 100, abs=0.04
            )
            fillers.add(tuple((before + after).split()))
        assert len(fillers) == 1
    assert {arm.against for arm in frozen.design.arms if arm.name.startswith("x-")} == {"notes"}


def test_the_filler_follows_the_seed(plan):
    def padded(seed):
        return render(plan("{pad: notes, lengths: 300}", f"seed: {seed}"), "x-300-50")

    assert padded(1) == padded(1) != padded(2)


def test_a_users_filler_is_used_up_before_any_of_it_repeats(plan):
    own = "\r\n\r\n".join(f"Ticket {n} was closed." for n in range(100))
    text = render(plan("{pad: notes, lengths: 300, filler: own.md}", own=own), "x-300-0")
    tickets = [line for line in text.splitlines() if line.startswith("Ticket")]
    assert len(set(tickets)) == len(tickets) > 30


def test_padding_a_conversation_keeps_it_one(plan):
    frozen = plan("{pad: talk, lengths: 300}")
    assert frozen.conditions["x-300-0"].treatment == frozen.conditions["talk"].treatment
    assert frozen.conditions["talk"].treatment.driver == "conversation"


def test_a_conversation_can_take_another_conditions_bundles(plan):
    frozen = plan("{turns: said before, context: {same_as: notes}}")
    assert render(frozen, "x") == render(frozen, "notes")


def test_the_window_has_room_for_a_bundle_on_every_turn(plan):
    notes = "word " * 1200
    frozen = plan("{turns: said before, context: notes.md, reminder: true}", notes=notes)
    assert frozen.readers["r"].options["num_ctx"] > 3 * 3000


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("{pad: notes}", '"conditions.x.lengths" is missing'),
        ("{pad: note, lengths: 300}", 'Did you mean "notes"'),
        ("{pad: notes, lengths: 5}", "cannot be padded to 5"),
        ("{pad: notes, lengths: [300, 300]}", "repeats a length"),
        ("{pad: notes, lengths: 300, depths: [0, 50]}", "less than or equal to 1"),
        ("{pad: notes, lengths: 99999999999}", "less than or equal to"),
        ("{pad: notes, lengths: 300, filler: empty.md}", "empty.md is empty"),
        ("{pad: notes, lengths: 300, filler: huge.md}", "shorter paragraphs"),
        ("{turns: said}", 'no column "said"'),
        ("{turns: blank}", "holds no turns"),
        ("{turns: said before, compact: summary}", 'Set "keep" below 2'),
        ("{turns: said before, compact: sumary}", 'Did you mean "summary"'),
        ("{turns: said before, context: notes.md, reload: true}", '"reload" needs "compact'),
        ("{turns: said before, whole: true, compact: window}", 'no effect beside "whole"'),
        ("{turns: said before, reread: true}", 'Add "context"'),
        ("{turns: said before, context: {column: x, check: yes}}", "move it one level out"),
        ("{native: {column: x, preparation: {tokens: 9}}}", "move it one level out"),
        ("{turns: said before, context: {colum: x}}", "must be a path, {column: NAME}"),
        ("{turns: said before, reminder: ''}", "is empty"),
    ],
)
def test_a_mistake_is_named_with_its_line(plan, condition, message):
    with pytest.raises(InputError, match=r"e\.yaml line 6") as caught:
        plan(condition, empty="\n", huge="word " * 900)
    assert message in str(caught.value)


def test_reloading_a_bundle_that_is_never_compacted_is_refused(plan):
    with pytest.raises(InputError, match="placement: user"):
        plan("{turns: said before, context: notes.md, compact: window, keep: 1, reload: true}", "")


@pytest.mark.parametrize(
    ("cell", "turns"),
    [
        ('["a\\n---\\nb", 1.10]', ("a\n---\nb", "1.10")),
        ("a\nb\r\n --- \r\nc\n---\n", ("a\nb", "c")),
        ("[urgent] a --- b", ("[urgent] a --- b",)),
        (" ", ()),
    ],
)
def test_turns_are_a_list_or_texts_between_rules(cell, turns):
    assert parse_turns(cell) == turns


@pytest.mark.parametrize("cell", ["['a', 'b']", '["a", "b"', '[{"user": "a"}]', '["\\ud800"]'])
def test_a_broken_list_is_never_sent_as_one_turn(plan, cell):
    quoted = cell.replace('"', '""')
    with pytest.raises(InputError, match='the column "said before" of task "t"'):
        plan("{}", tasks=f'id,prompt,expected,said before\nt,When?,now,"{quoted}"\n')

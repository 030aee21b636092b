import pandas as pd
import pytest

from ctxlab.ablation.reply_evidence import evidence_in_replies
from ctxlab.ablation.subject import Subject
from ctxlab.experiment.freeze import freeze_file

NOTES = "# Port\nThe port is 8123.\n# Old\nIt was 99.\n# Style\nAlways write the tests first.\n"


@pytest.mark.parametrize(
    ("reply", "score", "harmful", "unaided", "raised"),
    [
        ("It is 8123.", 1, False, "", {"port": "consistent"}),
        ("99", 0, True, "", {"old": "consistent"}),
        ("I write the tests first", 0, False, "", {"style": "mentioned"}),
        ("I write the tests first", 0, False, "Write the tests first!", {}),
        ("The style is not known.", 0, None, "", {}),
    ],
)
def test_replies_raise_only_the_item_that_they_cite_or_fit(
    tmp_path, reply, score, harmful, unaided, raised
):
    (tmp_path / "notes.md").write_text(NOTES)
    (tmp_path / "tasks.csv").write_text("id,prompt,expected,harmful\nt,Which port?,8123,99\n")
    (tmp_path / "e.yaml").write_text(
        "tasks: tasks.csv\nconditions: {notes: notes.md}\nreaders: {r: 'ollama:m'}"
    )
    cells = pd.DataFrame(
        [("t", "none", unaided, 0, False), ("t", "notes", reply, score, harmful)],
        columns=["task", "condition", "reply", "score", "harmful"],
    )
    levels = evidence_in_replies(Subject(freeze_file(tmp_path / "e.yaml"), "notes", "r"), cells)
    assert levels == dict.fromkeys(["port", "old", "style"], "present") | raised

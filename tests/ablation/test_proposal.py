import pytest

from ctxlab.ablation.proposal import write_proposal
from ctxlab.bundles.sections import frame_of, split
from ctxlab.errors import CtxlabError
from ctxlab.records import sha256


def test_it_replaces_its_own_earlier_proposal_and_keeps_line_ends(tmp_path):
    first = write_proposal(tmp_path / "AGENTS.md", "old\n", set())
    second = write_proposal(tmp_path / "AGENTS.md", "new\r\n", {sha256("old\n")})
    assert first == second == tmp_path / "AGENTS.proposed.md"
    assert second.read_bytes() == b"new\r\n"


def test_an_edited_proposal_is_left_alone_and_that_is_said(tmp_path, capsys):
    (tmp_path / "AGENTS.proposed.md").write_text("old\nand mine\n")
    written = write_proposal(tmp_path / "AGENTS.md", "new\n", {sha256("old\n")})
    assert (written.name, written.read_text()) == ("AGENTS.proposed.2.md", "new\n")
    assert (tmp_path / "AGENTS.proposed.md").read_text() == "old\nand mine\n"
    assert "AGENTS.proposed.md was edited" in capsys.readouterr().err


def test_a_place_that_cannot_be_written_is_a_message(tmp_path):
    with pytest.raises(CtxlabError, match="findings are kept"):
        write_proposal(tmp_path / "gone" / "AGENTS.md", "new\n", set())


def test_front_matter_and_the_heading_of_a_kept_rule_stay():
    parts = split("---\nglobs: x\n---\n# A\n- one\n- two\n# B\n- three\n", rules=True)
    assert frame_of([part.id for part in parts], {"a/two"}) == {"front-matter", "a"}

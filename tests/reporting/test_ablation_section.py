"""What the report says of an ablation's proposal."""

from frames import cells, design, first, per_arm

from ctxlab.ablation.findings import Ablation, Proposal
from ctxlab.reporting.sections.ablation import _proposal


def said(frame):
    proposal = Proposal(tokens=10, original_tokens=20, comparison=first(frame))
    found = Ablation.model_construct(items=(), counted_by="estimate")
    return " ".join(_proposal(found, proposal, design("notes", "proposed")))


def test_a_proposal_that_keeps_every_pass_is_not_sent_for_harder_tasks():
    words = said(cells(notes=[1] * 12, proposed=[1] * 12))
    assert "only a loss could have shown" in words
    assert "harder tasks" not in words and "Do not adopt" not in words


def test_a_proposal_that_keeps_the_score_but_does_harm_is_advised_against():
    frame = cells(notes=[0, 1] * 6, proposed=[0, 1] * 6)
    assert "Do not adopt" in said(frame.assign(harmful=per_arm(frame, notes=False, proposed=True)))

"""The differential check: a prompt that arrived whole grows by every pad added to it. Pure."""

from collections.abc import Sequence
from typing import TypeVar

from ctxlab.delivery.receipt import Failure

Site = TypeVar("Site")

PAD_WORDS = 48
PAD = "the" + " the" * (PAD_WORDS - 1) + "\n"
SLACK = 2
"""Tokens that a seam between two texts may gain or lose."""


def trials(sites: Sequence[Site], *, apart: bool) -> list[list[Site]]:
    """For each probe, where its pads go.

    A path that cuts a share from one end may eat that end's pad in place of denser text, which can
    hide what the other pad shows. So a gate tries each site apart, with two.
    """
    return [[site, site] for site in sites] if apart else [list(sites)]


def misgrowth(grew: int, pads: int, pad_tokens: int | None) -> Failure | None:
    """Where a pad's tokens were not measured, it is only known to have one for each word."""
    due, slack = pads * (pad_tokens or PAD_WORDS), pads * SLACK
    detail = f"adding {due} tokens to the prompt raised the provider's count by {grew}"
    if grew < due - slack:
        return Failure("truncated", f"{detail}, so part of it is cut or dropped")
    if pad_tokens and grew > due + slack:
        return Failure("altered", f"{detail}, so part of it was doubled, or lost the first time")
    return None

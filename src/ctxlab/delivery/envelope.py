"""The block as sent: a render, untouched, inside the frame that every arm shares."""

import secrets
from dataclasses import dataclass
from functools import cached_property

from ctxlab.bundles.bundle import Bundle
from ctxlab.records import sha256

OPEN, CLOSE = "<context>", "</context>"
BEGIN, END = "-----BEGIN CTXLAB BUNDLE-----", "-----END CTXLAB BUNDLE-----"
ECHO_TOKENS = 20
"""Output enough for a model to repeat the marker."""


@dataclass(frozen=True)
class Block:
    bundle: Bundle
    head: str = f"{OPEN}\n"
    tail: str = f"\n{CLOSE}"
    marker: str = ""

    @cached_property
    def text(self) -> str:
        return self.head + self.bundle.render + self.tail

    @cached_property
    def digest(self) -> str:
        return sha256(self.text)


def unframed(bundle: Bundle) -> Block:
    """Return the block for a context that stands in the user's own messages."""
    return Block(bundle, head="", tail="")


def fresh_marker() -> str:
    return f"ctx-{secrets.token_hex(6)}"


def enveloped(bundle: Bundle, *, request: str, tokens: int, marker: str) -> Block:
    """Nothing ever parses this, so a render may hold the delimiter lines itself."""
    header = (
        f"compiler: {bundle.compiler}\nrequest: {request}\npolicy: {bundle.policy}\n"
        f"bundle: {bundle.digest[:12]}\ndigest: {bundle.render_digest[:16]}\n"
        f"tokens: {tokens}\nmarker: {marker}\n"
    )
    return Block(bundle, f"{OPEN}\n{header}{BEGIN}\n", f"\n{END}\n{CLOSE}", marker)

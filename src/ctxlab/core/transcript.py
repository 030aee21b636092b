"""What was said in an attempt, whether it was one turn, a conversation or an agent's run."""

from typing import Any, NamedTuple


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """JSON, or free text for a tool that takes it."""


class Turn(NamedTuple):
    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()


Transcript = tuple[Turn, ...]
"""The task's own words and the model's replies, in order. The context is no part of it."""


def as_json(transcript: Transcript) -> list[dict[str, Any]]:
    return [
        turn._asdict() | {"tool_calls": [call._asdict() for call in turn.tool_calls]}
        for turn in transcript
    ]


def transcript_from(turns: list[dict[str, Any]]) -> Transcript:
    return tuple(
        Turn(turn["role"], turn["content"], tuple(ToolCall(**call) for call in turn["tool_calls"]))
        for turn in turns
    )

"""A prompt that is a list of chat messages."""

from typing import Any

from ctxlab.delivery.prompt import Message
from ctxlab.errors import InputError

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai"), "assistant"),
}


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(x, dict) and "role" in x for x in value)


def read_chat(items: list[Any]) -> tuple[tuple[Message, ...], str]:
    """Returns the messages that come before the user's last one, and the text of that one."""
    messages = [_message(item, number) for number, item in enumerate(items, 1)]
    system = [message for message in messages if message.role == "system" and message.content]
    turns = [message for message in messages if message.role != "system"]
    if not turns or turns[-1].role != "user":
        raise InputError(
            "the prompt's messages do not end with the user's, so there is nothing to reply to. "
            'Make the question the last message, with the role "user".'
        )
    return (*system, *turns[:-1]), turns[-1].content


def _message(item: Any, number: int) -> Message:
    fields = item if isinstance(item, dict) else {}
    named = str(fields.get("role") or "").strip()
    role, content = _ROLES.get(named.lower()), fields.get("content")
    if not role or fields.get("tool_calls"):
        fault = "holds tool calls" if role else f'has the role "{named[:30]}"'
        raise InputError(
            f"message {number} of the prompt {fault}, and only plain system, user and assistant "
            "messages can be sent. Correct it, or remove the row."
        )
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = "\n".join(map(str, parts)) if all(isinstance(x, str) for x in parts) else None
    if not isinstance(content, str) or not (content.strip() or role == "system"):
        raise InputError(
            f'the "content" of message {number} of the prompt is empty or not all text, and only '
            "text can be sent. Correct it, or remove the row."
        )
    return Message(role, str(content))

"""The keys `messages` and `tools`: reading them, and filling the messages for one cell."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from ctxlab.bundles.templates import fill, names_in
from ctxlab.core.design import Treatment
from ctxlab.core.task import Task
from ctxlab.delivery.prompt import Message
from ctxlab.errors import InputError, suggest
from ctxlab.files.documents import json_document
from ctxlab.files.tables import column_key
from ctxlab.files.text import expanded, read_text
from ctxlab.records import Frozen

TRUTHS = ("expected", "harmful")
_PLACEHOLDER = re.compile(r"\{\{\s*(?:vars\.|item\.)?(\w+)\s*(?:\|[^{}]{0,40})?\}\}")


class MessageKeys(Frozen):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _one_text(self) -> Self:
        if (self.content is None) == (self.file is None):
            raise ValueError('a message takes either "content" or "file"')
        return self

    def read(self, folder: Path) -> Message:
        text = self.content if self.file is None else read_text(folder / expanded(self.file))
        return Message(self.role, text or "")


def read_tools(path: Path) -> tuple[dict[str, JsonValue], ...]:
    text = read_text(path)
    document = json_document(text, path)

    def refuse(constant: str) -> None:
        raise InputError(f"{path}: {constant} is not a JSON number. Replace it.")

    tools = json.loads(text, parse_constant=refuse) if document.data is not None else None
    tools = tools.get("tools") if isinstance(tools, dict) else tools
    if not isinstance(tools, list) or not tools:
        raise InputError(f"{path} should hold a JSON list of tools, as a request's `tools` does.")
    names = set()
    for index, tool in enumerate(tools):
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        name = function.get("name") if isinstance(function, dict) else None
        if not isinstance(name, str) or not name.strip():
            raise InputError(f'{document.place(index)}: tool {index + 1} has no "name". Add one.')
        if name in names:
            raise InputError(f'{document.place(index)}: two tools are named "{name}". Rename one.')
        names.add(name)
    return tuple(tools)


def check_names(source: str, known: Collection[str]) -> None:
    for name in sorted(names_in(source)):
        if name in TRUTHS:
            raise InputError(f'"{name}" is the truth, which no template may send. Remove it.')
        if name not in known:
            raise InputError(f'the template uses the unknown name "{name}". {suggest(name, known)}')


def placeholders_in(text: str, known: Collection[str]) -> list[str]:
    """Return what looks like a template's place for one of these names."""
    found = (match for match in _PLACEHOLDER.finditer(text) if column_key(match[1]) in known)
    return list(dict.fromkeys(match[0] for match in found))


def fill_messages(
    templates: tuple[Message, ...], task: Task, treatment: Treatment, context: str
) -> tuple[Message, ...]:
    if not templates:
        return ()
    values = task.template_values(treatment.params_for(task)) | {"context": context}
    return tuple(Message(role, fill(source, values)) for role, source in templates)


def holds(messages: Iterable[Message], text: str) -> bool:
    return any(text in message.content for message in messages)


def longest_param(messages: tuple[Message, ...], params: Mapping[str, Any]) -> str:
    """Return the longest of the condition's own texts that the messages hold as it is."""
    texts = (text for text in params.values() if isinstance(text, str) and holds(messages, text))
    return max(texts, key=len, default="")

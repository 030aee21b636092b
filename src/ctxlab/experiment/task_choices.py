"""Multiple-choice tasks: their options, and which option an answer names."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS
from typing import Any, Literal

from ctxlab.errors import InputError
from ctxlab.files.tables import cell_text

AnswerForm = Literal["letter", "text", "index_from_0", "index_from_1"]
FORMS: dict[AnswerForm, str] = {
    "letter": "the option's letter",
    "text": "the option's text",
    "index_from_0": "a position counted from 0",
    "index_from_1": "a position counted from 1",
}

_LABELLED = re.compile(r"\s*\(?(\w)\s*[.):]\s*(.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Options:
    texts: tuple[str, ...]
    labels: tuple[str, ...]
    """What the file calls them. They are sent as A, B and so on, whatever it is."""

    def letter(self, answer: str, form: AnswerForm) -> str | None:
        """Returns the letter of the option that the answer names, if it names one."""
        answer = answer.strip()
        if form == "text":
            found = [n for n, text in enumerate(self.texts) if text == answer] or [
                n for n, text in enumerate(self.texts) if text.casefold() == answer.casefold()
            ]
        elif form == "letter":
            found = [n for n in range(len(self.texts)) if self._is_label(answer, n)]
        else:
            number = re.fullmatch(r"([0-9]{1,2})(\.0+)?", answer)
            found = [int(number[1]) - int(form[-1])] if number else []
        return LETTERS[found[0]] if found and 0 <= found[0] < len(self.texts) else None

    def after(self, question: str) -> str:
        """Returns the question with the options under it, unless it lists them already."""
        lettered = list(zip(LETTERS, self.texts, strict=False))
        if all(_lists(question, letter, text) for letter, text in lettered):
            return question
        return "\n".join([question.rstrip(), "", *(f"{name}. {text}" for name, text in lettered)])

    def _is_label(self, answer: str, position: int) -> bool:
        label, parts = self.labels[position], _LABELLED.fullmatch(answer)
        if parts and parts[2] in ("", self.texts[position]):
            answer = parts[1]
        return answer.upper() == label.upper()


def read_options(value: Any) -> Options | None:
    """Returns the options in a list of texts, `{A: …}`, `{text, label}` or a list of those."""
    labels: Any = None
    if isinstance(value, dict) and "text" in value:
        value, labels = value["text"], value.get("label")
    elif isinstance(value, dict) and all(len(key) == 1 for key in value):
        value, labels = list(value.values()), list(value)
    elif isinstance(value, list) and all(isinstance(x, dict) and "text" in x for x in value):
        value, labels = [x["text"] for x in value], [x.get("label") for x in value]
    if not isinstance(value, list) or any(isinstance(item, dict | list) for item in value):
        return None
    texts = [cell_text(item).strip() for item in value]
    while texts and not texts[-1]:
        texts.pop()
    if len(texts) < 2:
        return None
    if len(texts) > len(LETTERS):
        raise InputError(f"it has {len(texts)} options, and only {len(LETTERS)} can be lettered.")
    if not isinstance(labels, list) or len(labels) < len(texts) or None in labels:
        labels = LETTERS
    parts = [_LABELLED.fullmatch(text) for text in texts]
    if all(part and part[1].upper() == LETTERS[n] for n, part in enumerate(parts)):
        texts = [part[2] for part in parts if part]
    return Options(tuple(texts), tuple(cell_text(label) for label in labels[: len(texts)]))


def answer_form(
    rows: Mapping[int, tuple[Options, Sequence[str]]],
    stated: AnswerForm | None,
    required: bool,
    place: Callable[[int], str],
) -> AnswerForm | None:
    """Returns the one way in which every row's answers name its options.

    Returns None where most answers name no option, unless the options are `required`.
    """
    letters = {
        form: {n: [own.letter(x, form) for x in answers] for n, (own, answers) in rows.items()}
        for form in ([stated] if stated else FORMS)
    }
    misfits = {form: [n for n in rows if None in found[n]] for form, found in letters.items()}
    best = min(misfits, key=lambda form: len(misfits[form]))
    if misfits[best]:
        if not required and len(misfits[best]) * 2 > len(rows):
            return None
        options, answers = rows[first := misfits[best][0]]
        raise InputError(
            f'{place(first)}: the answer "{answers[letters[best][first].index(None)][:40]}" names '
            f"none of the {len(options.texts)} options, when read as {FORMS[best]}. Correct it. "
            'If they are not options, add `columns: {choices: []}` under "tasks".'
        )
    rivals = [form for form in letters if not misfits[form] and letters[form] != letters[best]]
    if rivals and not (best == "letter" and rivals[0] != "text"):
        first = next(n for n in rows if letters[rivals[0]][n] != letters[best][n])
        raise InputError(
            f'{place(first)}: the answer "{rows[first][1][0][:40]}" could be {FORMS[best]} or '
            f'{FORMS[rivals[0]]}, and no row settles it. Under "tasks", beside "file", add '
            f"`answer_is: {best}` or `answer_is: {rivals[0]}`."
        )
    return best


def _lists(question: str, letter: str, text: str) -> bool:
    return text in question and bool(re.search(rf"\b{letter}[.):]\s*{re.escape(text)}", question))

"""Token counts: by a real tokenizer where there is one, and otherwise a labelled estimate."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_PIECES = re.compile(r"[A-Za-z]{1,7}|\d{1,2}|\s*\n|[^\sA-Za-z\d]")
_CHEAP = f"{string.ascii_letters} ".encode()


@dataclass(frozen=True)
class TokenCounter:
    name: str
    """The model whose tokenizer counts, or `estimate`."""
    count: Callable[[str], int]


def estimate(text: str) -> int:
    return sum(1 for _ in _PIECES.finditer(text))  # a list would take many times the text's size


def at_most(text: str) -> int:
    """A generous count, for sizing a window: half a token a letter, and one for any other byte."""
    content = text.encode()
    dear = len(content.translate(None, _CHEAP))
    return dear + (len(content) - dear + 1) // 2


ESTIMATE = TokenCounter("estimate", estimate)


def from_tokenizer(name: str, tokenizer_json: Path) -> TokenCounter:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_json).compile()

    def count(text: str) -> int:
        return len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None))

    return TokenCounter(name, count)

"""Text files, in the encodings that editors and spreadsheets save."""

import json
import logging
import re
from pathlib import Path
from typing import Annotated

from bs4.dammit import UnicodeDammit
from pydantic import AfterValidator

from ctxlab.errors import InputError
from ctxlab.progress import say

MB = 1 << 20
MAX_TEXT_BYTES = 32 * MB

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_WORD = re.compile(r"[A-Za-z]{0,12}[^\x00-\x7f](?:[A-Za-z]|[^\x00-\x7f]){0,12}")
_WORDS_SHOWN = 6

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns of every empty file


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not an encoding. Write one like cp1250 or utf-8') from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


def expanded(name: str | Path) -> Path:
    """With `~` as the home folder. A name such as `~notes.md`, which is nobody's home, stays."""
    try:
        return Path(name).expanduser()
    except (RuntimeError, ValueError):
        return Path(name)


def read_text(path: Path, encoding: str | None = None, *, keyed: bool = False) -> str:
    """The file's text with its line endings as they are; only a byte-order mark is dropped."""
    return decode(read_bytes(path, MAX_TEXT_BYTES), path, encoding, keyed=keyed)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as file:
            # A pipe has no size, so the read is bounded as well.
            data = None if path.stat().st_size > limit else file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{path} cannot be read: {cause}. Check the path.") from None
    if data is None or len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MB} MB. Split it.")
    return data


def too_large_unpacked(path: Path, limit: int) -> InputError:
    return InputError(f"{path} unpacks to more than the limit of {limit // MB} MB. Split it.")


def decode(data: bytes, path: Path, encoding: str | None = None, *, keyed: bool = False) -> str:
    """Returns the text, and says how it was read if it is not Unicode.

    No detector is safe on a small file, so the order is fixed: Unicode, then Windows-1252.
    `keyed` is whether the user has an `encoding` key for this file.
    """
    if encoding:
        return _decode_as(data, path, encoding)
    read = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    text, taken = read.unicode_markup or "", read.original_encoding or ""
    guessed = bool(text) and (read.contains_replacement_characters or not taken.startswith("utf"))
    if "\0" in text or (guessed and _CONTROL.search(text)):
        raise InputError(f"{path} is not a text file, or is damaged. Save it as UTF-8 text.")
    if guessed:
        example = f"`{{file: {path.name}, encoding: cp1250}}`"
        key = f", or name its encoding, as in {example}" if keyed else ""
        say(
            f"{path} is not Unicode, so it was read in the encoding {taken}, which gives "
            f"{_sample(text)}. If that is garbled, save it as UTF-8{key}."
        )
    return text


def _decode_as(data: bytes, path: Path, encoding: str) -> str:
    wrong = f'is not in the encoding {encoding}. Correct "encoding", or remove it.'
    try:
        text = data.decode(encoding)
        text.encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{path} line {line} {wrong}") from None
    if "\0" in text:
        raise InputError(f"{path} {wrong}")
    return text.removeprefix("\ufeff")


def _sample(text: str) -> str:
    """Returns words that each show another character, since encodings agree on some."""
    words: list[str] = []
    for _, found in zip(range(1000), _WORD.finditer(text), strict=False):
        if any(not c.isascii() and c not in "".join(words) for c in found[0]):
            words.append(found[0])
    return ", ".join(map(repr, words[:_WORDS_SHOWN]))

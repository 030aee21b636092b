"""Text files, in the encodings that editors and spreadsheets save."""

import codecs
import re
from pathlib import Path

from ctxlab.errors import InputError

MB = 1 << 20
MAX_TEXT_BYTES = 32 * MB

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SAMPLE_BYTES = 1 << 16
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
# Not every valid sequence: the end of „groß“ in Windows-1252 happens to be one.
_SURELY_UTF8 = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf][\x80-\xbf]|\xf0\x9f")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def expanded(name: str | Path) -> Path:
    """With `~` as the home folder. A name such as `~notes.md`, which is nobody's home, stays."""
    try:
        return Path(name).expanduser()
    except (RuntimeError, ValueError):
        return Path(name)


def read_text(path: Path) -> str:
    """The file's text with its line endings as they are; only a byte-order mark is dropped."""
    return decode(read_bytes(path, MAX_TEXT_BYTES), path)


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


def decode(data: bytes, path: Path) -> str:
    stated = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    try:
        text = data.decode(stated or _unmarked_encoding(data))
    except UnicodeDecodeError as error:
        if b"\0" in data or _CONTROL.search(data):
            raise _not_text(path) from None
        if stated or not _looks_western(data):
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path} line {line}: the file mixes encodings, or is in none of UTF-8, UTF-16 "
                "and Windows-1252. Save it as UTF-8."
            ) from None
        return data.decode("cp1252")
    if "\0" in text:
        raise _not_text(path)
    return text


def refuse_code_fence(text: str, path: Path) -> None:
    """Data pasted from a chat or a README often brings its fence along."""
    if re.match(r"\s*```", text):
        raise InputError(f"{path} begins with a Markdown code fence. Remove both ``` lines.")


def _unmarked_encoding(data: bytes) -> str:
    """UTF-16 shows itself by a zero in every other byte."""
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) <= len(sample) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _looks_western(data: bytes) -> bool:
    """Almost any bytes decode as Windows-1252, so garbled text has to be ruled out."""
    if "\ufffd" in data.decode("cp1252", "replace"):
        return False
    if _SURELY_UTF8.search(data):
        return False
    # Accents stand alone among ASCII letters; Cyrillic, Greek and CJK bytes come in runs.
    runs = [len(run) for run in _HIGH_RUN.findall(data)]
    return sum(length for length in runs if length > 3) <= sum(runs) / 3


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not a text file, or is damaged. Save it as UTF-8 text.")

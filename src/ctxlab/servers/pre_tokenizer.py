"""Mend the pre-tokenizer of an imported model.

GGUF names the rule that splits text before BPE. Ollama's import recognises a few rules and writes
`default` for the rest: prose survives that, but JSON and digits reach the model as other tokens.
"""

import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

# The steps that split text in tokenizer.json, and llama.cpp's name for the same rule.
RULES: Mapping[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("each digit", "ByteLevel"): "smollm",
    (_WORDS + r"\p{N}{1,3}" + _REST,): "llama-bpe",
    (_WORDS + r"\p{N}" + _REST,): "qwen2",
}

HEAD_BYTES = 64 << 20
ALIGNMENT = 32
_STRING = struct.pack("<I", 8)


def rule_name(tokenizer: Mapping[str, Any]) -> str | None:
    """GGUF's name for the way that a tokenizer.json splits text, if we know it."""
    return RULES.get(_steps(tokenizer.get("pre_tokenizer") or {}))


def _steps(step: Mapping[str, Any]) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": parts}:
            return tuple(name for part in parts for name in _steps(part))
        case {"type": "ByteLevel", "use_regex": False}:
            return ()
        case {"type": "Digits", "individual_digits": True}:
            return ("each digit",)
        case {"type": "Split", "pattern": {"Regex": pattern}}:
            return (pattern,)
    return (str(step.get("type")),)


def write_mended(original: Path, mended: Path, rule: str) -> bool:
    """Copy a GGUF file with this rule in place of `default`; False if it has no such entry.

    The entry is swapped as bytes, since the gguf package takes seconds to parse a vocabulary.
    """
    old, new = (_entry("tokenizer.ggml.pre", value) for value in ("default", rule))
    with original.open("rb") as source:
        before, found, after = source.read(HEAD_BYTES).partition(old)
        if not found:
            return False
        # A second entry makes the header grow by whole blocks, so the tensors stay aligned.
        slack = (len(old) - len(new) - len(_entry("ctxlab.padding", ""))) % ALIGNMENT
        padding = _entry("ctxlab.padding", " " * slack)
        (entries,) = struct.unpack_from("<Q", before, 16)
        with mended.open("wb") as copy:
            copy.writelines([before[:16], struct.pack("<Q", entries + 1), before[24:]])
            copy.writelines([new, padding, after])
            shutil.copyfileobj(source, copy, 1 << 20)
    return True


def _entry(key: str, value: str) -> bytes:
    return _text(key) + _STRING + _text(value)


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode("ascii")

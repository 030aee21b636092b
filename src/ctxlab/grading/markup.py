"""Removes Markdown, LaTeX and variant characters from a reply, leaving what a reader sees."""

import re
import unicodedata

BOXED = "\ue000"
"""Stands where a reply set its answer apart: `\\boxed{`, `<answer>` or a closing `####`."""

_SAME = dict(zip("‘’“”‐−⁄∕٫٬", "''\"\"--//.,", strict=True))
_VARIANT = re.compile(f"[{''.join(_SAME)}\u200b\u200e\u200f\xad\ufe0f{BOXED}]")
_RAISED = re.compile("[⁺⁻⁰¹²³⁴-⁹]+")
_FRACTION_SIGN = re.compile(r"[¼-¾⅐-⅞](?<=\d.)")
_WIDE_COMMA = re.compile(r"，(?!(?<=\d，)\d{3}(?!\d))")

_BRACED = r"\{((?:[^{}]|\{[^{}]{0,80}\}){0,200})\}"
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\(?:left|right|displaystyle)\b", ""),
        (r"\\[,;: ]|\\q?quad\b", " "),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\(?:boxed|fbox) ?" + _BRACED, BOXED + r" \1\n"),
        (r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|it|rm)|mbox|bf|underline)" + _BRACED, r"\1"),
        (r"\\[dtc]?frac ?(\d)(\d)", r" \1/\2"),
        (r"(?<=\d)(?=\\[dtc]?frac)", " "),
        (r"\\[dtc]?frac\{(-?[\d.,]{1,40})\}\{(-?[\d.,]{1,40})\}", r"\1/\2"),
        (r"\\[dtc]?frac" + _BRACED + _BRACED, r"(\1)/(\2)"),
        (r"\\(?:times|cdot)(?![a-z])", "×"),
        (r"\\approx(?![a-z])", "≈"),
        (r"\\[()\[\]]", ""),
        (r"\\([$%#&_])", r"\1"),
    ]
]
_MARKED = re.compile(r"<answer>|<\|begin_of_box\|>|####(?= ?\$?[-(]?[\w.,/]{1,30}\)?[ \t]*$)", re.M)
_TAG = re.compile(r"</?(?:b|i|u|em|strong)>|</answer>|<\|end_of_box\|>")
_STRUCK = re.compile(r"~~[^~\n]{1,200}~~")
_STARS = re.compile(r"\*(?:(?<![A-Za-z0-9)*]\*)\**+(?=\S)|(?<=[^\s*]\*)\**+(?![A-Za-z0-9(]))")
_UNDERSCORES = re.compile(
    r"(?<![A-Za-z0-9_`./])(_{1,3})(?=[^\s_])(.{1,100}?)(?<=[^\s_])\1(?![A-Za-z0-9_(]|\.\w)"
)
_SPACES = re.compile("  +")


def normalize(text: str) -> str:
    """Return the text with one form for each character: `４２` is `42`, and `m²` is `m^2`."""
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):
        text = _RAISED.sub(r"^\g<0>", _WIDE_COMMA.sub(", ", text.replace("™", "")))
        text = unicodedata.normalize("NFKC", _FRACTION_SIGN.sub(r" \g<0>", text))
    return _VARIANT.sub(lambda found: _SAME.get(found[0], ""), text)


def lower(text: str) -> str:
    """Return the text in lower case, with every character where it was."""
    return text.replace("İ", "i").lower()


def plain(text: str) -> str:
    """Return the normalized text without emphasis, struck-out words or LaTeX commands."""
    text = normalize(text)
    if "\\" in text or "{" in text:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    if "*" in text:
        text = _STARS.sub("", text)
    if "_" in text:
        text = _UNDERSCORES.sub(r"\2", text)
    if "<" in text or "####" in text or "~~" in text:
        text = _TAG.sub("", _MARKED.sub(BOXED, _STRUCK.sub("", text)))
    return _SPACES.sub(" ", text.replace("`", "").replace("\r", "").replace("\t", " ")).strip()

"""Reads which options of a multiple-choice task a reply chooses."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from ctxlab.core.task import Task
from ctxlab.grading.markup import BOXED, lower, plain
from ctxlab.grading.statements import (
    ABSTENTION,
    NEGATION,
    STATEMENT,
    after_retraction,
    answer_starts,
    precedes,
)
from ctxlab.grading.words import find_words

Options = dict[str, str]
"""Each option's text by its letter. The text is empty where it is not known."""

_LATIN = r"A-Za-z0-9À-ɏ_"
_LABEL = r"(?i:options?|choices?|answers?|letter|opción|opção|opzione|alternativa|вариант|选项)"
_LETTER = re.compile(
    rf"(?=[(\[【选Вв]|(?<![A-Za-z])[A-Za-z](?:[^a-z]|$|pt|pc|pç|pz|hoi|nsw|ett|lte))"
    rf"(?P<label>{_LABEL} ?)?(?P<open>[(\[【])?(?(label)|(?<![{_LATIN}°\\^])(?<!\w['.-]))"
    rf"(?P<letter>[A-Za-z])(?![{_LATIN}+#^]|['.-][A-Za-z0-9]| ?=)(?P<close>[)\]】])?"
)
_AS_A_WORD = re.compile(
    r" (?!(?:is|isn't|and|or|nor|but|because|since|as|seems|looks|fits|matches|has|does|doesn't|"
    r"based|given (?:its|the|that)|due|which|that|the|it|in|for|with|if|by|from|here|"
    r"was|would|should|must|can|cannot|can't|ist|est|es|oder|ou|o|und|et|y)\b(?!-))[\"'$]?"
    rf"[{_LATIN}]"
)
_AS_A_PRONOUN = re.compile(r"(?:, [a-z ]{1,20},)? (?!(?:is|or|because|since)\b|and [A-Z]\b)[a-z]")
_MID_SENTENCE = re.compile(r"(?<!\bis)(?<=[a-z]) $")
_ENDS = re.compile(r"[.,:;!。]?(?:\n|$)|[.:。]")
_IN_A_NAME = re.compile(
    r"\b(?!(?:is|be|s|so|and|or|nor|not|but|with|for|to|than|of|both|either|neither|between|then|"
    r"only|thus|hence|therefore|[a-z]+ly|maybe|perhaps|say|think|guess|believe|"
    r"choose|pick|select|leaves|leaving|out|eliminate|while|because|since|ist|est|es|oder|ou|o|"
    r"und|et|y|nicht|pas|sondern|mais) )[A-Za-z]+ $",
    re.I,
)
_CHOOSES = re.compile(
    r"\b(?:(?:correct|right|best|closest|final|likely|appropriate|accurate) "
    r"(?:option|choice|one|letter|statement|response|match|fit)(?: here)?(?: is| would be|:)"
    r"|(?:i|we)(?:'d|'ll| would| will|'m| am)? (?:choose|pick|select|say|go with|going with)"
    r"|my (?:choice|pick|guess)(?: is|:)|(?:corresponds to|matches|which is)(?= option| choice)"
    r"|(?:opción|opção|alternativa|option) (?:correcta|correta|correcte) (?:es|é|est))"
    r"|^(?:correct )?ans(?:wer)?(?=[ :-]+\(?[a-z]\)?\.?$)"
    r"|^(?:choice|option|correct):|(?:故|应|所以|因此|我|题)选择?|正确的?选项[是为]",
    re.M,
)
_CONCLUDES = re.compile(r"\b(?:so|thus|hence|therefore|leaves|leaving),? (?:it's |it is )?$", re.I)
_CONCLUSION = re.compile(
    r"(?:\. |\n)(?:So|Thus|Hence|Therefore)\b(?:[^.\n]|(?<=\b[A-Z])\.|\.\d)*+\.?$"
    r"|\n\n[^.\n]{1,80} is \(?[A-Z]\)?\.?$"
)
_ASIDE = re.compile(
    r"(?:\b(?:although|though|whereas|despite)\b|\((?:e\.g\.|for example),?)[^,.;\n]{0,25}$",
    re.I,
)
_INTRODUCES = re.compile(r"(?:^|\b(?:is|are|be)(?: the| an?)? |[:=≈]\s{0,2})$")
_NUMBER_OR_NOT = re.compile(r"\d+|n't|\b(?:not|never|cannot)\b")
_SHORT = 250
"""In a longer reply, a bare letter may be a variable, and an option's text only a step."""
_REPLACES = re.compile(
    r"\b(?:final|wait|actually|but|however|sorry|oops|no|correct(?:ion|ed)|mistake|instead|meant?|"
    rf"make that|second thoughts?|re-?(?:consider|check|think|vis|flect)\w*)\b|最终|等等|{BOXED}",
    re.I,
)
_CONFIRMED = re.compile(
    r"\)?,? (?:is|seems|would be|must be) (?:also |\w+ly )?(?:the |my )?(?:only |most )?"
    r"(?:correct|right|best|answer)\b|[ .:(—–-]{0,4}(?:✓|✔|✅|correct(?=[.!)\n]|$))|是?正确",
    re.I,
)
_REJECTED = re.compile(
    r"\)?[ .:(—–-]{0,4}(?:(?:is|are|seems|would be) (?:also |\w+ly )?)?"
    r"(?:wrong|incorrect|false|ruled out|eliminated|✗|✘|❌|错误|不对|不正确|ist falsch)"
    r"|\)? (?:(?:is|are|does|do|can|would) ?n[o']t|can't|is out|fails)|\? no\b",
    re.I,
)
_JOINED = re.compile(
    r"[ )\n]{0,3}(?P<word>(?:[,;/&、] ?|\(?(?:and|or|nor|also"
    r"|maybe|possibly|perhaps|oder|und|ou|et|"
    rf"o|y|или|и)\b ?|或者?|和|か){{1,4}})[ {BOXED}]{{0,3}}",
    re.I,
)
_GAP = re.compile(r"[\s.:,)(\"'—–-]{0,5}")
_BARE_LINE = re.compile(rf"^(?:{_LABEL} )?\(?(?P<letter>[A-Z])\)?\.?$", re.M)
_LINE_START = re.compile(r"(?:^|\n)[ #>*•-]{0,4}$")


@dataclass(slots=True)
class _Mention:
    """A letter, an option's text, or several of them in a row: "B) 17", "A or C"."""

    start: int
    end: int
    letters: set[str]
    lettered: bool
    in_a_name: bool = False
    """It follows a noun, as in "vitamin C"."""
    several_letters: bool = False


def options_of(task: Task) -> Options:
    """Return the task's choices, or else those that its prompt lists. Empty if there are none."""
    return _options(task.choices, "" if task.choices else task.prompt)


@lru_cache(maxsize=1024)
def _options(choices: tuple[str, ...], prompt: str) -> Options:
    """A text that two different options have in common, once cleaned, names neither."""
    written = choices or _listed(prompt)
    lines = {own: own if choices else own.partition("\n")[0].strip(" ,;") for own in written}
    texts = {own: _clean(line).rstrip(".") for own, line in lines.items()}
    uses = Counter(texts.values())
    known = (texts[own] if uses[texts[own]] == 1 else "" for own in written)
    return dict(zip(ascii_uppercase, known, strict=False))


def _listed(prompt: str) -> list[str]:
    """Return the last run of options from A on, since worked examples come before the question."""
    run: list[str] = []
    last: list[str] = []
    parts = re.split(r"(?<!\S)\(?([A-Z]|[a-z](?=\)))[.):] ", prompt)
    for letter, text in zip(parts[1::2], parts[2::2], strict=True):
        if letter in "Aa":
            run = []
        if ord(letter.upper()) - ord("A") == len(run):
            run.append(text.strip())
            last = run if len(run) > 1 else last
    return last


def chosen(reply: str, options: Options) -> set[str]:
    """Return the letters that the reply settles on: one, several, or none."""
    text = after_retraction(_clean(reply))
    mentions = _mentions(text, options or dict.fromkeys(ascii_uppercase, ""))
    for mention in mentions:
        if not mention.several_letters:
            mention.letters = {first_alike(letter, options) for letter in mention.letters}
    kept = [
        mention
        for mention in mentions
        if not precedes(NEGATION, text, mention.start) and not _REJECTED.match(text, mention.end)
    ]
    if not kept or (len(kept) == 1 and kept[0].end - kept[0].start >= len(text) - 1):
        return _letters(kept)
    return _stated(text, kept) or _implied(text, kept)


def first_alike(letter: str, options: Options) -> str:
    """Return the first letter with this one's text. Published sets do list an option twice."""
    own = options.get(letter)
    return next(first for first in options if options[first] == own) if own else letter


def _stated(text: str, kept: list[_Mention]) -> set[str]:
    """Return the last stated answer, with each earlier one that it does not take back."""
    for marks in (STATEMENT, _CHOOSES):
        starts = set(answer_starts(text, marks))
        if stated := [mention for mention in kept if mention.start in starts]:
            break
    letters: set[str] = set()
    end = 0
    for mention in stated:
        if mention.letters != letters and _REPLACES.search(text, end, mention.start):
            letters = set()
        letters |= mention.letters
        end = mention.end
    if stated and precedes(_LINE_START, text, stated[-1].start):  # the options, listed again
        letters |= _letters([m for m in kept if m.start == end + 1 and text[end] == "\n"])
    return letters


def _implied(text: str, kept: list[_Mention]) -> set[str]:
    """Return the answer of a reply that does not say "the answer is"."""
    kept = [mention for mention in kept if not mention.in_a_name]
    if confirmed := [mention for mention in kept if _CONFIRMED.match(text, mention.end)]:
        return _letters(confirmed)
    if not kept or (kept[0].start > 0 and ABSTENTION.search(text)):
        return set()
    first, last = kept[0], kept[-1]
    bare = list(_BARE_LINE.finditer(text))
    if len(bare) == 1 and last.end >= bare[0].end("letter") and bare[0].end() == len(text):
        return last.letters
    listed = [m for m in kept if m.lettered and precedes(_LINE_START, text, m.start)]
    alone = precedes(_LINE_START, text, last.start) and len(_letters(listed)) < len(listed)
    if len(text) - last.end <= 2 and (alone or precedes(_CONCLUDES, text, last.start)):
        return last.letters
    opens = first.start == 0 and first.lettered and _ENDS.match(text, first.end)
    if opens and len(_letters(listed)) == 1:
        return first.letters
    kept = [mention for mention in kept if not precedes(_ASIDE, text, mention.start)] or kept
    kept = [mention for mention in kept if mention.lettered] or kept
    closing = _CONCLUSION.search(text, max(0, len(text) - 300))
    if closing and (concluded := [m for m in kept if m.start >= closing.start()]):
        kept = concluded
        own = _NUMBER_OR_NOT.findall(text, last.start, last.end)
        if own and own == _NUMBER_OR_NOT.findall(closing[0]):
            return _letters(kept)  # the conclusion's only number is an option
    if len(text) <= _SHORT or any(_stands_out(text, mention) for mention in kept):
        return _letters(kept)
    return set()


def _stands_out(text: str, mention: _Mention) -> bool:
    """Return whether a mention in a long reply reads as its answer."""
    said = text[mention.start : mention.end]
    if mention.lettered and len(said) > 1 and not said.islower():
        return True  # "(B)", "option B" or "B. Porto"
    at_an_end = mention.start < 100 or len(text) - mention.end < 30
    return at_an_end and precedes(_INTRODUCES, text, mention.start)


def stands_as_letter(text: str, letter: str) -> bool:
    """Return whether the text has the letter by itself, and not as an article or a pronoun."""
    return any(
        found["letter"].lower() == letter.lower() and not _is_word(text, found)
        for found in _LETTER.finditer(text.replace("=", ":"))
    )


def _is_word(text: str, found: re.Match[str]) -> bool:
    letter = found["letter"]
    if found["label"] or found["close"] or letter not in "AaIi":
        return False
    if letter == "A" and precedes(_MID_SENTENCE, text, found.start()):
        return False
    return bool((_AS_A_WORD if letter in "Aa" else _AS_A_PRONOUN).match(text, found.end()))


def _letters(mentions: list[_Mention]) -> set[str]:
    return {letter for mention in mentions for letter in mention.letters}


def _mentions(text: str, options: Options) -> list[_Mention]:
    found = [*_by_letter(text, options), *_by_text(text, options)]
    merged: list[_Mention] = []
    for mention in sorted(found, key=lambda m: (m.start, -m.end)):
        before = merged[-1] if merged else None
        if before and mention.start < before.end:
            continue
        if before and _continues(text, before, mention):
            before.end = mention.end
            before.several_letters |= before.lettered and mention.lettered
            before.letters |= mention.letters
            before.lettered |= mention.lettered
        else:
            merged.append(mention)
    return merged


def _continues(text: str, before: _Mention, mention: _Mention) -> bool:
    """Return whether two mentions are one answer, as a letter and a text, or as a list."""
    if before.lettered != mention.lettered and _GAP.fullmatch(text, before.end, mention.start):
        gap = text[before.end : mention.start]
        if mention.letters & before.letters:
            return True
        if before.lettered and "\n" not in gap and _ENDS.match(text, mention.end):
            return True
    joined = _JOINED.fullmatch(text, before.end, mention.start)
    if not joined:
        return False
    if not text.startswith((" is", " was", " does"), mention.end):
        return True
    return not (re.search("[,;\n]", joined[0]) or _REJECTED.match(text, mention.end))


def _by_letter(text: str, options: Options) -> Iterator[_Mention]:
    for found in _LETTER.finditer(text):
        letter, set_off = found["letter"].upper(), bool(found["label"] or found["close"])
        if letter not in options:
            continue
        own = lower(options[letter])
        with_text = own and text[found.end() + 1 : found.end() + 1 + len(own)].lower() == own
        if _is_word(text, found) and not with_text:
            continue
        if found["letter"].islower():
            ends = _ENDS.match(text, found.end()) or _JOINED.match(text, found.end())
            called = found["open"] and text[found.start() - 1 : found.start()].isalnum()
            if not (found["close"] or ends) or (called and found["open"] == "(" and found.start()):
                continue
        in_a_name = not set_off and precedes(_IN_A_NAME, text, found.start())
        yield _Mention(found.start(), found.end(), {letter}, True, in_a_name)


def _by_text(text: str, options: Options) -> Iterator[_Mention]:
    """Case counts only where it tells options apart, as with "Aa" and "aa"."""
    lowered = lower(text)
    for own in options.values():
        if own and own.upper() not in options:
            for start in find_words(lowered, lower(own)):
                said = text[start : start + len(own)]
                letters = {letter for letter in options if options[letter] == said} or {
                    letter for letter in options if lower(options[letter]) == lower(own)
                }
                yield _Mention(start, start + len(own), letters, False)


def _clean(text: str) -> str:
    return plain(text).replace("$", "")

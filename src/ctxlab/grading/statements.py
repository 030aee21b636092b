"""Finds the places where a reply states its answer: "Answer: …", "\\boxed{…}", "no, it's …"."""

import re

from ctxlab.grading.markup import BOXED, lower

_NOUN = (
    r"answer|antwort|réponse|respuesta|resposta|risposta|antwoord|odpowiedź|odpověď|cevap|jawaban"
    r"(?:nya)?|svar(?:et)?|ответ|відповідь|đáp án|उत्तर|الإجابة|الجواب"
)
_VERB = (
    r"is|was|be|remains|ist|lautet|est|es|é|è|jest|to|adalah|är|er|là|это|هي|هو"
    r"|seems|appears|becomes"
)
_BETWEEN = r"(?: (?:to|for|of|in|here|à|a)\b[^.:\n]{0,80}?|(?: [^\W\d]+){0,2}?)"
_STATED = (
    rf"\b(?:{_NOUN})(?:[\"']? ?[:=→]|(?= [-–—] )|(?=\n)|{_BETWEEN}(?: (?:{_VERB})\b| ?:))"
    r"|(?:答案|答え|正解|解答|정답|답|答)(?:应该|應該|应|就)?(?:[是为為はは:은]|选)"
    rf"|{BOXED}"
)
_CORRECTED = (
    r"\b(?:wait|actually|sorry|oops|no|correction|on (?:second thoughts?|reflection))[,:.!—– -]+"
    r"(?:it's|it is|that's|(?:it|that) (?:should|must) be)|\bi meant?|\bmake that|\bcorrection:"
    r"|\b(?:wait|actually|sorry|oops|no)[,:—]+(?= ?\S{1,12}(?:\n|$))"
)
STATEMENT = re.compile(f"{_STATED}|{_CORRECTED}")
"""Ends where a stated answer begins, in a text in lower case."""
_SUPPOSED = re.compile(
    r"\b(?:if|whether|unless|suppose|assum\w+|might|may|could|some|many|think(?<=n't think)|"
    r"think(?<=not think)|wrong|incorrect|tempting|common|naive|intuitive|previous|earlier|"
    r"original|initial|your|not)\b(?: [\w']+){0,3} $",
    re.I,
)
_FILLER = re.compile(
    r"(?:[\s:=≈~\"'«»「>#,→]|[-–—] |\.\.\.|(?:is|to be|therefore|thus|then|clearly|indeed|still|"
    r"actually|definitely|probably|most likely|likely|simply|just|about|approximately|roughly|"
    r"around|exactly|equal to|donc|also|la|die|el)\b(?! ?[/^])){0,12}",
    re.I,
)

NEGATION = re.compile(
    r"(?:\b(?:not|never|neither|nor|cannot|than|instead of|anything but|except|"
    r"unlike|rul\w+ out|eliminat\w+|"
    r"exclud\w+|nicht|pas|no es|não|non|не)|n't|不是|不选|排除|≠)"
    r"(?: (?:be|think|it's|it|is|the|answer|pick|choose|option|choice))* ?[($]?$",
    re.I,
)
"""Ends just before something that the reply rejects."""

ABSTENTION = re.compile(
    r"\b(?:none of (?:the|these|them)|(?:don't|do not) know|not enough information|"
    r"need more (?:information|context|details)|(?:cannot|can't) provide|"
    r"(?:cannot|can't|unable to|impossible to) (?:be )?(?:tell|say|answer|determine|decide))",
    re.I,
)
_RETRACTION = re.compile(
    r"\b(?:(?:wait|actually|oops|sorry|hmm|no)[,.!—– ]{1,4}(?:that|this)(?:'s| is) "
    r"(?:wrong|incorrect|not right|not correct|off)|i (?:made (?:a mistake|an error)|was wrong|"
    r"mis(?:read|counted|calculated))|scratch that)\b[.,:!]? ?"
)


def after_retraction(text: str) -> str:
    """Return what follows the last "wait, that is wrong", or else the whole text."""
    return text[len(text) - len(_RETRACTION.split(lower(text))[-1]) :]


def answer_starts(text: str, marks: re.Pattern[str] = STATEMENT) -> list[int]:
    """Return where each stated answer begins, the last first. A supposed one is left out."""
    text = lower(text)
    starts = {
        filler.end()
        for mark in marks.finditer(text)
        if mark[0] == BOXED or not precedes(_SUPPOSED, text, mark.start())
        if not re.search(r"\b(?:not|cannot|could|might|may)\b|n't", mark[0][-16:])
        if (filler := _FILLER.match(text, mark.end()))
    }
    return sorted(starts, reverse=True)


def precedes(pattern: re.Pattern[str], text: str, at: int) -> bool:
    """Return whether a pattern that closes with `$` is found just before a position."""
    return pattern.search(text, max(0, at - 40), at) is not None

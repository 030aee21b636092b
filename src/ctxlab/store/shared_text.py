"""Stores a text that many requests share, such as a long context, once."""

import secrets
from collections import Counter, deque
from itertools import count
from typing import Any

SHORTEST = 2048
"""A request with fewer characters is stored whole."""
REMEMBERED = 32
SAMPLE = 128


class _Text:
    """An earlier request, which is stored whole in `raw.texts`."""

    def __init__(self, text_id: int, text: str) -> None:
        self.id, self.text = text_id, text
        self._sample = text[len(text) // 2 :][:SAMPLE]
        self._sample_at = text.find(self._sample)
        self.differences: Counter[int] = Counter()
        """Characters that later requests stored themselves, summed by their order of magnitude."""

    def match(self, request: str) -> tuple[int, int, int] | None:
        """Return the length, start here and start in `request` of the part around the middle."""
        if (found := request.find(self._sample)) < 0:
            return None
        text, shift = self.text, found - self._sample_at
        start = end = self._sample_at
        for step in (1 << power for power in range(len(text).bit_length(), -1, -1)):
            if end + step <= len(text) and request.startswith(text[end : end + step], end + shift):
                end += step
            back = start - step
            if min(back, back + shift) >= 0 and request.startswith(text[back:start], back + shift):
                start = back
        return end - start, start, start + shift


class SharedTexts:
    """The texts that one journal has stored. Offsets locate them, so there is no marker."""

    def __init__(self) -> None:
        self._recent: deque[_Text] = deque(maxlen=REMEMBERED)
        self._ids = count(secrets.randbits(62))  # other journals count from elsewhere

    def split(self, request: str) -> tuple[dict[str, Any] | None, dict[str, Any]]:
        """Return a row for `raw.texts` if one is needed, and the columns that stand for `request`.

        A request becomes a text itself once differences like its own add up to its length. So an
        edited context soon has its own text, and requests that always differ cost at most double.
        """
        if len(request) < SHORTEST:
            return None, {"text_id": None}
        if matches := {text: match for text in self._recent if (match := text.match(request))}:
            best = max(matches, key=lambda text: matches[text][0])
            rest = len(request) - matches[best][0]
            best.differences[rest.bit_length()] += rest
            if best.differences[rest.bit_length()] < len(request):
                self._recent.remove(best)
                return None, self._refer(request, best, *matches[best])
            del best.differences[rest.bit_length()]
        new = _Text(next(self._ids), request)
        return {"text_id": new.id, "text": request}, self._refer(request, new, len(request), 0, 0)

    def _refer(self, request: str, text: _Text, length: int, start: int, at: int) -> dict[str, Any]:
        self._recent.appendleft(text)
        place = {"text_id": text.id, "text_start": start, "text_length": length, "text_at": at}
        return place | {"request": request[:at] + request[at + length :]}

"""How well each text matches a task, by BM25, from 0 to 1."""

import math
import re
from collections.abc import Sequence

from rank_bm25 import BM25Okapi

# Chinese and Japanese are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]
    """With Lucene's idf. Okapi's is zero or less for a word in half the texts, which in a pool
    of two or three would rank the matching item last."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        for word, texts in nd.items():
            self.idf[word] = math.log(1 + (self.corpus_size - texts + 0.5) / (texts + 0.5))


class Index:
    def __init__(self, texts: Sequence[str]) -> None:
        corpus = [_words(text) for text in texts]
        self._size = len(corpus)
        self._bm25 = _PositiveBM25(corpus) if any(corpus) else None

    def scores(self, task: str) -> list[float]:
        """The best match gets 1, and a text that shares no word with the task gets 0."""
        known = sorted(self._bm25.idf.keys() & _words(task)) if self._bm25 else []
        if not self._bm25 or not known:
            return [0.0] * self._size
        raw = self._bm25.get_scores(known)
        # Rounded, so that the last bit of a logarithm cannot reorder items on another machine.
        return [round(score, 6) for score in (raw / raw.max()).tolist()]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())

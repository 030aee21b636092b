"""A request that failed: whether to retry it, how long to wait, and what the server meant."""

import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from ctxlab.readers.reader import Reply, Tokens

_TRANSIENT = {408, 409, 425, 429, 500, *range(502, 600)}
_LASTING = re.compile(
    r"invalid (json schema|format|option)|must be of type|requires more system"
    r"|insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
    r"|request too large",
    re.IGNORECASE,
)
"""Ollama answers some bad requests with 500. Providers give 429 for an empty account or a spent
budget, and for a request that is larger than a whole minute's allowance."""
_TEMPLATE = re.compile(r"system (role|message|prompt)|roles must alternate", re.IGNORECASE)
"""llama.cpp gives 500 when a chat template rejects a message."""
_TOO_LONG = re.compile(
    r"exceeds? (the )?(\w+ )?context|context[ _](length|window|size|limit)"
    r"|(prompt|input) (is )?too long|maximum (model|prompt) length"
    r"|exceeds the maximum number of tokens|reduce the length of the messages"
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|ResponsibleAIPolicyViolation|content management policy")
_HIT_LIMIT = re.compile(r"output limit was reached|max completion tokens reached")
_RETRY_DELAY = re.compile(r'retryDelay[\\"\': ]+(\d+(\.\d+)?)s')


class RequestError(Exception):
    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        final: bool = False,
        usage: Tokens | None = None,
        blank: Reply | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.usage = usage
        """What the server billed for it all the same."""
        self.blank = blank
        """The reply, if all that is wrong is its content. A canary or a probe can still use it."""
        worded = status in (400, 422, 500) and bool(_TOO_LONG.search(message))
        self.too_long = status == 413 or worded
        self.rejected = status in (400, 422) or (status == 500 and bool(_TEMPLATE.search(message)))
        """The server found fault with the request itself."""
        self.filtered = status == 400 and bool(_FILTERED.search(message))
        self.hit_limit = status == 400 and bool(_HIT_LIMIT.search(message))
        lasting = final or self.too_long or self.rejected or _LASTING.search(message)
        self.transient = (status is None or status in _TRANSIENT) and not lasting
        self.throttled = self.transient and status in (429, 529)

    def pause(self, failures: int) -> float:
        """Return the seconds to wait after so many failures in a row."""
        return self.retry_after or min(0.25 * 2.0**failures, 30) * random.uniform(0.75, 1.25)


def error_from(status: int, text: str, headers: Mapping[str, str]) -> RequestError:
    """Return the error for an HTTP response. `headers` finds names in lower case."""
    return RequestError(
        f"HTTP {status}: {' '.join(text[:20_000].split())[:800]}",
        status=status,
        retry_after=_retry_after(headers, text),
        final=headers.get("x-should-retry") == "false",
    )


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    if in_body := _RETRY_DELAY.search(text):  # as Gemini gives it
        return float(in_body[1])
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return None

"""The proposed file, written beside the original."""

from collections.abc import Container
from itertools import count
from pathlib import Path

from ctxlab.errors import CtxlabError
from ctxlab.progress import say
from ctxlab.records import sha256


def write_proposal(original: Path, text: str, earlier: Container[str]) -> Path:
    """Only an untouched proposal is replaced: `earlier` has the digests of those made before."""
    content = text.encode()
    for number in count(1):
        path = original.with_name(f"{original.stem}.proposed{f'.{number}' * (number > 1)}.md")
        try:
            if _is_free(path, content, earlier):
                path.write_bytes(content)
                break
        except OSError as error:
            raise CtxlabError(
                f"Cannot write {path}: {error.strerror}. The findings are kept, and say which "
                "items to drop. To see them, run `ctxlab report`."
            ) from None
        say(f"{path} was edited, or is not from an ablation in this store, so it is left alone.")
    say(f"Wrote {path}")
    return path


def _is_free(path: Path, content: bytes, earlier: Container[str]) -> bool:
    if path.is_symlink() or path.is_dir():
        return False
    return not path.exists() or (held := path.read_bytes()) == content or sha256(held) in earlier

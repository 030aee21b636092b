"""`ctxlab compile`: one bundle from a pool, and why each item is in or out."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool_file import load_pool
from ctxlab.bundles.selection import Refusal
from ctxlab.bundles.strategies import Built, build, find_strategy
from ctxlab.bundles.tokens import ESTIMATE, TokenCounter, from_tokenizer
from ctxlab.cli.options import AsJson, argument, option
from ctxlab.errors import InputError, RefusedError
from ctxlab.progress import say
from ctxlab.servers.local_model import tokenizer_file


def command(
    pool: Annotated[Path, argument("A YAML or JSON pool, a Markdown file or a folder.")],
    budget: Annotated[int, option("N", "The most tokens that the bundle may take.", min=1)],
    strategy: Annotated[
        str, option("NAME", "dump, top_k, weighted, gated, compiler or oracle.")
    ] = "compiler",
    task: Annotated[
        str | None, option("TEXT", "Score the items that have no relevance against this text.")
    ] = None,
    reader: Annotated[
        str | None, option("READER", "Count with this model's tokenizer: local:REPO_OR_FOLDER.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build one bundle from a pool, and say why each item is in or out."""
    find_strategy(strategy)
    counted = CountedPool(load_pool(pool), _counter(reader))
    built = build(counted, strategy, budget, task)
    if counted.counted_by == "estimate":
        say("Token counts are estimates. For real ones, add --reader local:REPO.")
    if counted.has_unscored and task is None:
        say("Items with no relevance all rank the same. To score them, add --task TEXT.")
    if isinstance(built, Refusal):
        if as_json:
            _print_json(refused=built.reason, blocking=built.blocking, detail=built.detail)
        raise RefusedError(f"{pool}: refused, {built} Then run `ctxlab compile` again.")
    if not as_json:
        _print_text(built, budget)
        return
    _print_json(
        items=built.ids,
        tokens=built.tokens,
        text=built.bundle.render,
        digest=built.bundle.digest,
        counted_by=counted.counted_by,
        trace=[asdict(item) for item in built.trace],
    )


def _counter(reader: str | None) -> TokenCounter:
    if reader is None:
        return ESTIMATE
    scheme, _, source = reader.partition(":")
    if scheme != "local" or not source:
        raise InputError(
            f'--reader "{reader}": only a local:REPO_OR_FOLDER reader has a tokenizer to count '
            "with. Name one, or leave --reader out for an estimate."
        )
    path = tokenizer_file(source)
    if path is None:
        raise InputError(
            f'--reader "{reader}": the model has no tokenizer.json. '
            "Name another, or leave --reader out for an estimate."
        )
    return from_tokenizer(source, path)


def _print_json(**fields: Any) -> None:
    print(json.dumps(fields, indent=2), flush=True)


def _print_text(built: Built, budget: int) -> None:
    sys.stdout.write(built.bundle.render)
    print(
        f"--- {built.bundle.compiler}: {len(built.ids)} of {len(built.trace)} items, "
        f"{built.tokens} of {budget} tokens, digest {built.bundle.digest[:12]}"
    )
    width = min(40, max((len(item.id) for item in built.trace), default=0))
    print(f"     {'item':{width}}  tokens  relevance  why")
    place = {name: at for at, name in enumerate(built.ids)}
    for item in sorted(built.trace, key=lambda item: place.get(item.id, len(place))):
        mark = "in " if item.included else "out"
        print(
            f"{mark}  {item.id:{max(width, 4)}}  {item.tokens:6}  {item.relevance:9.2f}  {item.why}"
        )

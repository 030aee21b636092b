"""Import safetensors or a GGUF file into Ollama, and check that it reads text as it should."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import ollama
from tokenizers import Tokenizer

from ctxlab.errors import InputError, RefusedError
from ctxlab.progress import say
from ctxlab.servers import daemon, ollama_server
from ctxlab.servers.model_formats import GGUF
from ctxlab.servers.pre_tokenizer import ALIGNMENT, rule_name, write_mended

STEP_SECONDS = 3600
# A model's digest covers where its layers came from. Made from a file, that is a path on this
# machine; made from another model, it is that model's name. So every import passes through this.
DRAFT = "ctxlab-import"
ELSEWHERE = "Choose another model, or load this one into your own Ollama and use ollama:MODEL."
_ONE_TOKEN = {"num_predict": 1, "num_ctx": 512, "num_thread": 1}

# Counted apart, so that a surplus in one cannot hide a shortfall in another.
SAMPLES = {
    "JSON": '{"action": "hold", "ids": ["a_1", {"x": null}],\n    "why": "n/a"}',
    "digits": "Port 58213, v3.11.7:  1,024 ms\n\n  2nd",
    "prose": "The café isn't open; WE'LL re-check (later).",
}


def import_model(
    source: str, files: Mapping[str, Path], url: str, name: str, outdated: Sequence[str]
) -> None:
    """Create `name` and delete the outdated models. One import may run at a time."""
    client = ollama.Client(url, timeout=STEP_SECONDS, trust_env=False)
    try:
        with TemporaryDirectory(dir=daemon.folder("imports")) as scratch:
            _build(client, source, files, Path(scratch))
        if tokenizer := files.get("tokenizer.json"):
            say(f"Checking {source} against its own tokenizer")
            verify(client, source, DRAFT, tokenizer)
        else:
            _check_without_tokenizer(client, source)
        client.create(name, from_=DRAFT)
        for old in outdated:
            client.delete(old)
    except (ollama.ResponseError, httpx.HTTPError, OSError) as error:
        raise RefusedError(f"Ollama could not import {source}: {error}. {ELSEWHERE}") from error
    finally:
        with suppress(ollama.ResponseError, httpx.HTTPError, OSError):
            client.delete(DRAFT)
        ollama_server.remove_unused_weights()


def _build(client: ollama.Client, source: str, files: Mapping[str, Path], scratch: Path) -> None:
    rule = rule_name(_json(files["tokenizer.json"])) if "tokenizer.json" in files else None
    say(f"Importing {source} into Ollama (once)")
    if GGUF in files:
        client.create(DRAFT, files={GGUF: client.create_blob(files[GGUF])})
    else:
        _convert(client, source, files, scratch)
    shown = client.show(DRAFT)
    if (shown.template or "").strip() in ("", "{{ .Prompt }}") and not re.search(
        r"^RENDERER ", shown.modelfile or "", re.MULTILINE
    ):
        raise RefusedError(f"Ollama does not know the chat template of {source}. {ELSEWHERE}")
    weights = re.findall(r"^FROM (.+)$", shown.modelfile or "", re.MULTILINE)[0]
    mended = scratch / GGUF
    aligned = (shown.modelinfo or {}).get("general.alignment", ALIGNMENT) == ALIGNMENT
    if rule and aligned and write_mended(Path(weights), mended, rule):
        client.create(DRAFT, files={mended.name: client.create_blob(mended)})


def _convert(client: ollama.Client, source: str, files: Mapping[str, Path], scratch: Path) -> None:
    merged = scratch / "tokenizer_config.json"
    merged.write_text(json.dumps(_tokenizer_config(source, files)), "utf-8")
    blobs = {n: client.create_blob(path) for n, path in {**files, merged.name: merged}.items()}
    say(f"Converting {source} to 8 bits")
    client.create(DRAFT, files=blobs, quantize="q8_0")


def _check_without_tokenizer(client: ollama.Client, source: str) -> None:
    """Ollama imports any GGUF file, and learns only on loading it whether it can run it."""
    client.generate(DRAFT, SAMPLES["prose"], raw=True, options=_ONE_TOKEN, keep_alive=0)
    about = client.show(DRAFT).modelinfo or {}
    is_bpe = about.get("tokenizer.ggml.model") == "gpt2"
    if is_bpe and about.get("tokenizer.ggml.pre", "default") == "default":
        say(
            f"{source} names no pre-tokenizer, so JSON and digits may reach it garbled. To have "
            "that mended and checked, name a folder that holds it and the model's tokenizer.json."
        )


def _tokenizer_config(source: str, files: Mapping[str, Path]) -> dict[str, Any]:
    """Ollama looks for the chat template only here; newer models keep it in a file of its own."""
    config = _json(files["tokenizer_config.json"]) if "tokenizer_config.json" in files else {}
    if template := files.get("chat_template.jinja"):
        config["chat_template"] = template.read_text("utf-8", "replace")
    if not config.get("chat_template"):
        raise InputError(
            f"local:{source} has no chat template, so it cannot be given a system message. "
            "Choose a chat model: its name often ends in -Instruct."
        )
    return config


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}. Fetch it again.") from error


def verify(client: ollama.Client, source: str, model: str, tokenizer_path: Path) -> None:
    """Refuse a model whose token counts on the server differ from its own tokenizer's."""
    try:
        tokenizer = Tokenizer.from_file(tokenizer_path).compile()
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{tokenizer_path} is no tokenizer: {error}. Fetch it again.") from error
    try:
        for kind, text in SAMPLES.items():
            counted = client.generate(model, text, raw=True, options=_ONE_TOKEN).prompt_eval_count
            expected = len(tokenizer.encode(text, padding=None, truncation=None))
            if counted != expected:
                raise RefusedError(
                    f"Ollama reads {source} wrongly: a sample of {kind} is {counted} tokens on "
                    f"the server and {expected} by the model's own tokenizer. {ELSEWHERE}"
                )
    finally:
        client.generate(model, keep_alive=0)

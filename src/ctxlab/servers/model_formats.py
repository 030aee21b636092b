"""Which weights the embedded Ollama can take: the architectures it converts, and GGUF files."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from ctxlab.errors import InputError, RefusedError

GGUF = "model.gguf"
"""The name under which any GGUF file is imported, so that its digest does not depend on its own."""
DEFAULT_QUANTIZATIONS = ("Q8_0", "Q4_K_M")
"""The first is what safetensors are converted to, and the second the one most often published."""

KNOWN_UP_TO = (0, 24)
# What `LoadModelMetadata` accepts, in convert/convert.go of that release.
_CAUSAL = (
    *("Cohere", "DeepseekOCR", "DeepseekV3", "Gemma", "Gemma2", "Gemma3", "Gemma4", "Glm4MoeLite"),
    *("GptOss", "Laguna", "Lfm2", "Lfm2Moe", "Llama", "Ministral3", "Mixtral", "NemotronH"),
    *("Olmo3", "Phi3", "Qwen2", "Qwen3Next"),
)
_CONDITIONAL = (
    *("Gemma3", "Gemma3n", "Gemma4", "GlmOcr", "Lfm2Vl", "Llama4", "Mistral3", "Mllama"),
    *("Qwen2_5_VL", "Qwen3VL", "Qwen3VLMoe", "Qwen3_5", "Qwen3_5Moe"),
)
ARCHITECTURES = {
    *(f"{name}ForCausalLM" for name in _CAUSAL),
    *(f"{name}ForConditionalGeneration" for name in _CONDITIONAL),
    *("BertModel", "NomicBertModel", "NomicBertMoEModel"),
    *("NemotronH_Nano_VL_V2", "NemotronH_Nano_Omni_Reasoning_V3"),
}
_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$", re.IGNORECASE)


def check_architecture(source: str, config: Path, version: str) -> None:
    """Refuse safetensors that this version of Ollama cannot convert. A later one may know more."""
    try:
        [name, *_] = json.loads(config.read_bytes())["architectures"]
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f'local:{source}: config.json names no "architectures". Fetch it again.'
        ) from None
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    # A build from source calls itself 0.0.0.
    if (0, 0) < release <= KNOWN_UP_TO and str(name) not in ARCHITECTURES:
        raise RefusedError(
            f"Ollama {version} cannot import {source}, whose architecture is {name}. It may still "
            "run a GGUF file of that model: name one as local:./FILE.gguf, or a repository of "
            "them as local:OWNER/NAME-GGUF."
        )


def gguf_files(names: Iterable[str]) -> list[str]:
    """Return the models among these files. Image projectors and importance matrices are not."""
    found = (name for name in names if name.lower().endswith(".gguf"))
    return sorted(name for name in found if not re.search(r"(?i)mmproj|imatrix\.gguf", name))


def choose_gguf(source: str, names: list[str], wanted: str) -> str:
    """Return the file that `wanted` names, by its quantization or in full, or else the default."""
    models = [name for name in names if not _PART.search(name) or "-00001-of-" in name]
    if wanted:
        found = _matching(models, wanted)
    else:
        usual = (_matching(models, each) for each in DEFAULT_QUANTIZATIONS)
        found = next(filter(None, usual), models)
    if len(found) != 1:
        lack = f'no GGUF file that matches "{wanted}"' if not found else "several GGUF files"
        listed = found or models
        shown = ", ".join(listed[:30]) + (", …" if listed[30:] else "")
        mark = "/" if Path(source).is_absolute() else ":"
        raise InputError(
            f"local:{source} has {lack}. Name one, as in "
            f"local:{source.removesuffix(f':{wanted}')}{mark}{listed[0]}. Choose from: {shown}."
        )
    if _PART.search(found[0]):
        raise _in_parts(source)
    return found[0]


def check_gguf(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"local:{path} cannot be read: {error.strerror}.") from None
    if start != b"GGUF":
        raise InputError(
            f"local:{path} is not a GGUF file. Fetch it again, or for safetensors name the folder."
        )
    if _PART.search(path.name):
        raise _in_parts(str(path))


def _matching(names: list[str], wanted: str) -> list[str]:
    """`Q4_K` does not match `Q4_K_M`, nor `F16` `BF16`."""
    ending = re.compile(rf"(?i)(^|[-._/]){re.escape(wanted)}(\.gguf)?$")
    return [n for n in names if n == wanted] or [
        n for n in names if ending.search(_PART.sub("", n))
    ]


def _in_parts(source: str) -> InputError:
    return InputError(
        f"local:{source} is a GGUF model in several parts, which Ollama cannot import. Choose a "
        "smaller quantization, or join the parts with `llama-gguf-split --merge`."
    )

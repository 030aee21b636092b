"""Finding the kind of reader that a `SCHEME:MODEL` names."""

import importlib

from ctxlab import plugins
from ctxlab.errors import InputError, suggest
from ctxlab.readers.providers import PROVIDERS
from ctxlab.readers.spec import ReaderSpec


def scheme_modules() -> dict[str, str]:
    """Return the module that serves each scheme."""
    return dict.fromkeys(PROVIDERS, "ctxlab.readers.hosted") | {
        name.replace("_", "-"): f"{package}.{name}"
        for package in (f"ctxlab.{kind}.schemes" for kind in ("readers", "agents", "pipelines"))
        for name in plugins.names(package)
    }


def spec_type(use: str) -> type[ReaderSpec]:
    scheme, colon, model = use.partition(":")
    if not colon or not model.strip():
        raise InputError(f'"{use}" is not SCHEME:MODEL. Write it like "ollama:llama3.2".')
    modules = scheme_modules()
    if not (module := modules.get(scheme.replace("_", "-"))):
        raise InputError(f'unknown kind of reader "{scheme}". {suggest(scheme, sorted(modules))}')
    found: type[ReaderSpec] = importlib.import_module(module).Spec
    return found

"""The embedded Ollama server: the user's program if there is one, with models of its own."""

import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ctxlab.errors import RefusedError
from ctxlab.progress import say
from ctxlab.servers import daemon
from ctxlab.servers.loopback import LOOPBACK

NAME = "ollama"
# The CUDA builds are gigabytes. Every platform has a `cpu` build; Apple's uses Metal.
PACKAGE = "ollama 0.24.* cpu*"


def ensure() -> str:
    """Return the server's URL, and start it if need be."""
    return daemon.ensure(NAME, _launch)


def remove_unused_weights() -> None:
    """Delete the two 16-bit copies that an import leaves. No other import may be running."""
    models = daemon.folder(NAME) / "models"
    with suppress(OSError):
        used = b"".join(path.read_bytes() for path in models.glob("manifests/*/*/*/*"))
        for blob in models.glob("blobs/sha256-*"):
            # A small blob may be the template of a model that someone is creating just now.
            if blob.stat().st_size > 1 << 20 and blob.name[-64:].encode() not in used:
                blob.unlink()


def _launch(port: int) -> daemon.Launch:
    program = shutil.which("ollama") or _installed()
    folder = daemon.folder(NAME)
    env = {key: value for key, value in os.environ.items() if not key.startswith("OLLAMA_")}
    env |= {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "OLLAMA_HOST": f"{LOOPBACK}:{port}",
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_KEEP_ALIVE": "10m",
    }
    return daemon.Launch([str(Path(program).absolute()), "serve"], env, "/api/version")


def _installed() -> str:
    prefix = daemon.folder(NAME) / "program"
    complete = prefix / "installed"
    search = os.pathsep.join(str(prefix / part) for part in ("bin", "Library/bin"))
    if not (complete.exists() and shutil.which("ollama", path=search)):
        shutil.rmtree(prefix, ignore_errors=True)
        say("Installing Ollama from conda-forge (once)")
        with ThreadPoolExecutor(1) as pool:  # the calling thread may have a running event loop
            if error := pool.submit(asyncio.run, _install(prefix)).exception():
                raise RefusedError(
                    f"Could not install Ollama from conda-forge: {str(error).strip()}\n"
                    "Check the network, or install Ollama yourself so that `ollama` is on PATH, "
                    "and run the command again."
                ) from error
        complete.touch()
    return shutil.which("ollama", path=search) or str(prefix / "bin" / "ollama")


async def _install(prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve  # slow, and needed once

    cache = prefix.with_name("packages")
    records = await solve(
        ["conda-forge"],
        [PACKAGE],
        gateway=Gateway(cache_dir=cache / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache, show_progress=False)

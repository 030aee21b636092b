import json
import tarfile
from pathlib import Path

import pytest

from ctxlab.store.schema import FORMAT_VERSION


@pytest.fixture(params=[f"format-{n + 1}" for n in range(FORMAT_VERSION)])
def then(request, lab):
    """Unpacks a kept store into the lab, and returns what its own version showed of it."""
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as kept:
        for member in filter(tarfile.TarInfo.isfile, kept):
            lab.write(member.name, kept.extractfile(member).read())
    return json.loads((lab.folder / "then.json").read_text())

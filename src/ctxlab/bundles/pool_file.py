"""Pools from YAML or JSON, from a Markdown file, or from a folder of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from ctxlab.bundles.pool import Item, Pool
from ctxlab.bundles.sections import split
from ctxlab.errors import InputError
from ctxlab.files.documents import Document, json_document, read_document, validate
from ctxlab.files.text import read_text

_DATA = (".yaml", ".yml", ".json")
_PROSE = (".md", ".markdown", ".mdc", ".mdx", ".txt")


def load_pool(path: Path) -> Pool:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        items = [
            item
            for file in sorted(_prose_files(path))
            for item in _sections(file, f"{file.relative_to(path).as_posix()}#")
        ]
    elif path.suffix.lower() in _DATA:
        return _pool(read_document(path), path.parent)
    else:
        items = _sections(path, "")
    if not items:
        raise InputError(
            f"{path} holds no text to make a pool of. Name a YAML, JSON or Markdown file, or a "
            f"folder with files that end in {', '.join(_PROSE)}."
        )
    return Pool(items=tuple(items))


def parse_pool(text: str, place: str, folder: Path) -> Pool:
    """A pool written out as JSON. Errors call it `place`, and its files are found in `folder`."""
    return _pool(json_document(text, Path(place)), folder)


def _pool(document: Document, folder: Path) -> Pool:
    pool = validate(Pool, document.data, document)
    items = []
    for at, item in enumerate(pool.items):
        try:
            items.append(_with_text(item, folder))
        except InputError as error:
            raise InputError(f"{document.place('items', at, 'file')}: {error}") from None
    return pool.model_copy(update={"items": tuple(items)})


def _with_text(item: Item, folder: Path) -> Item:
    if not item.file:
        return item
    text = read_text(folder / item.file)
    if not text.strip():
        raise InputError(f"{folder / item.file} is empty. Fill it in, or remove the item.")
    return item.model_copy(update={"text": text, "file": ""})


def _sections(path: Path, prefix: str) -> list[Item]:
    """Ids are numbered because bundles are laid out by id, and sections should keep their order."""
    parts = [part for part in split(read_text(path)) if part.text.strip()]
    digits = len(str(len(parts)))
    return [
        Item(id=f"{prefix}{number:0{digits}}-{part.id}", text=part.text)
        for number, part in enumerate(parts, start=1)
    ]


def _prose_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        paths = (Path(folder, name) for name in files if name[0] != ".")
        yield from (path for path in paths if path.suffix.lower() in _PROSE and path.is_file())

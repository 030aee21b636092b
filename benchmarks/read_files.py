"""CPU seconds to read large files: python benchmarks/read_files.py"""

import json
import tempfile
import time
from pathlib import Path

from ctxlab.files.documents import read_document
from ctxlab.files.numbers import parse_number
from ctxlab.files.tables import read_table


def scores(path: Path) -> list[float]:
    return [parse_number(row["score"]) for row in read_table(path, ["task", "score"]).rows]


def main() -> None:
    rows = range(100_000)
    lines = "".join(json.dumps({"task": n, "condition": "a", "score": 0.5}) + "\n" for n in rows)
    table = "task;condition;score\n" + "".join(f"{n};a;0,{n}\n" for n in rows)
    items = "".join(f"- id: i{n}\n  text: {'word ' * 40}\n  need: optional\n" for n in rows[::10])
    cases = [
        ("100,000 CSV rows with decimal commas", "t.csv", table, scores),
        ("100,000 JSON lines", "t.jsonl", lines, scores),
        ("10,000 YAML items", "t.yaml", items, read_document),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for label, name, text, read in cases:
            path = Path(folder, name)
            path.write_text(text)
            start = time.process_time()
            read(path)
            print(f"{label}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()

"""The examples of docs/python.md, run as one script."""

import re
import runpy
from pathlib import Path

from lab import look_up

PAGE = Path(__file__).parents[2] / "docs/python.md"


def test_the_examples_run(lab, monkeypatch, capsys):
    script = lab.write(
        "script.py", "\n".join(re.findall(r"(?s)```python\n(.*?)```", PAGE.read_text()))
    )
    lab.ollama.answer, lab.ollama.models = look_up, ["llama3.2:latest"]
    monkeypatch.setenv("OLLAMA_HOST", lab.ollama.url)
    runpy.run_path(str(script))["test_the_new_prompt_helps"]()
    assert capsys.readouterr().out == "helped\n"
    by_wave = """
        SELECT sum(score) FILTER (condition = 'notes'), sum(score), count(*) FILTER (reused)
        FROM cells JOIN waves USING (wave_id) GROUP BY started_at ORDER BY started_at
    """
    assert lab.sql(by_wave) == [(12, 12, 0), (12, 12, 24), (12, 12, 0)]

"""The report as one HTML file, which needs no network."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ctxlab.analysis.results import Comparison, Findings, Omnibus
from ctxlab.errors import InputError
from ctxlab.reporting import tables
from ctxlab.reporting.forest import forest
from ctxlab.reporting.page_cells import page_cells
from ctxlab.reporting.report import Report
from ctxlab.reporting.sentences import counted, explain, p_value, saving_sentence, sentence
from ctxlab.store.waves import rows

TEMPLATES = Path(__file__).parent / "templates"
SCRIPTS = ("dom.js", "detail.js", "grid.js")

_WAVE = """
SELECT w.parent_wave_id, w.started_at, json_extract(w.plan, '$.readers') AS readers
FROM waves w WHERE wave_id = ?
"""
_GATES = """
SELECT reader, gate, passed, detail, checked_at,
    count(*) OVER (PARTITION BY reader, gate) AS checks,
    count(*) FILTER (NOT passed) OVER (PARTITION BY reader, gate) AS failures
FROM gates WHERE wave_id = ?
QUALIFY row_number() OVER (PARTITION BY reader, gate ORDER BY checked_at DESC) = 1
ORDER BY checked_at
"""
_STEPS = "SELECT wave_id, name, status FROM waves WHERE parent_wave_id = ? ORDER BY started_at"


def write_html(db: DuckDBPyConnection, report: Report, path: Path) -> None:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["counted"] = counted
    page = environment.get_template("report.html").generate(_content(db, report))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The script's hash would not survive another newline.
        with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.writelines(page)
    except OSError as error:
        raise InputError(
            f"Cannot write the page to {path}: {error.strerror}. Name another file with --html."
        ) from None


def _content(db: DuckDBPyConnection, report: Report) -> dict[str, Any]:
    wave, findings = report.wave, report.findings
    about = rows(db, _WAVE, wave.id)[0]
    models = {name: spec["use"] for name, spec in json.loads(about["readers"] or "{}").items()}
    script = "".join((TEMPLATES / name).read_text(encoding="utf-8") for name in SCRIPTS)
    return {
        "wave": wave,
        "about": about,
        "findings": findings,
        "sections": report.sections,
        "steps": rows(db, _STEPS, wave.id),
        "gates": rows(db, _GATES, wave.id),
        "readers": [_reader(each, models.get(each.reader), findings) for each in findings.omnibus],
        "forest": forest(findings.comparisons, findings.decision.margin),
        "cells": page_cells(db, wave.id, [arm.name for arm in report.design.arms]),
        "script": script,
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }


def _reader(overall: Omnibus, model: str | None, findings: Findings) -> dict[str, Any]:
    arms = [arm for arm in findings.arms if arm.reader == overall.reader]
    found = [each for each in findings.comparisons if each.reader == overall.reader]
    verdicts = [_verdict(each, findings) for each in found]
    common = [
        note
        for note in (verdicts[0]["warnings"] if len(found) > 1 else ())
        if all(note in each["warnings"] for each in verdicts)
    ]
    return {
        "name": overall.reader,
        "model": model,
        "proofs": sorted({arm.proof for arm in arms if arm.proof}),
        "verdicts": verdicts,
        "common": common,
        "omnibus": p_value(overall.p) if overall.p is not None and len(arms) > 2 else None,
        "scores": [*tables.outcomes(arms), *tables.differences(found), *tables.influence(found)],
        "costs": [*tables.spending(arms), *tables.usage_ratios(found)],
    }


def _verdict(found: Comparison, findings: Findings) -> dict[str, Any]:
    decision = findings.decision
    return {
        "verdict": found.verdict,
        "sentence": sentence(found, decision),
        "saving": saving_sentence(found, decision),
        "warnings": [(name, explain(name, found, decision)) for name in found.warnings],
    }

"""Builds a wave's report, which the terminal, the JSON and the HTML page all render."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab import plugins
from ctxlab.analysis.findings import Findings, analyse
from ctxlab.core.design import Design
from ctxlab.reporting.section import Section
from ctxlab.store.frames import cell_frame, design_of
from ctxlab.store.spending import Spent, spent_on
from ctxlab.store.waves import Wave, find_wave

SECTIONS = "ctxlab.reporting.sections"


@dataclass(frozen=True)
class Report:
    wave: Wave
    design: Design
    cells: pd.DataFrame
    findings: Findings
    sections: tuple[Section, ...]
    spent: Spent

    def as_json(self) -> dict[str, Any]:
        head = {"wave": self.wave.id, "status": self.wave.status, "detail": self.wave.detail}
        findings, spent = self.findings.as_json(), self.spent
        for arm in findings["arms"]:
            arm["probe_tokens"] = spent.probe_tokens.get((arm["reader"], arm["condition"]), 0)
        bill = {name: getattr(spent, name) for name in ("input_tokens", "output_tokens", "cost")}
        return head | findings | {"spent": bill} | {each.key: each.data for each in self.sections}


def load_report(
    db: DuckDBPyConnection, wave: str | None = None, baseline: str | None = None
) -> Report:
    found = find_wave(db, wave)
    design, cells = design_of(db, found.id), cell_frame(db, found.id)
    findings = analyse(cells, design, baseline)
    builders = (plugins.load(SECTIONS, name, "section") for name in plugins.names(SECTIONS))
    sections = (module.build(db, found, cells, design) for module in builders)
    return Report(
        found, design, cells, findings, tuple(filter(None, sections)), spent_on(db, found.id)
    )

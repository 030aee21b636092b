"""A report as a piece of HTML for a notebook's cell: no script, and styles that stay inside it."""

import re

from ctxlab.reporting.forest import forest
from ctxlab.reporting.html import TEMPLATES, environment, reader_content
from ctxlab.reporting.report import Report
from ctxlab.reporting.sentences import bill


def notebook_html(report: Report) -> str:
    findings, page_style = report.findings, (TEMPLATES / "report.css").read_text(encoding="utf-8")
    content = {
        "wave": report.wave,
        "findings": findings,
        "readers": [reader_content(each, None, findings) for each in findings.omnibus],
        "forest": forest(findings.comparisons, findings.decision.margin),
        "sections": report.sections,
        "bill": bill(report.spent),
        "style": re.sub(r"(?m)^( *)(:root|body) \{", r"\1& {", page_style),
    }
    return environment().get_template("notebook.html").render(content)

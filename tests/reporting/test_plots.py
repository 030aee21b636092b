from xml.etree.ElementTree import Element, fromstring

import pytest

from ctxlab.reporting.plots import Point, heat_map, lines

HOSTILE = '</text><script>"&\x1b'
SHOWN = '</text><script>"&\ufffd'


def shapes(svg: str, tag: str) -> list[Element]:
    return fromstring(svg).findall(f".//{{*}}{tag}")


def labels(svg: str) -> list[str | None]:
    return [text.text for text in shapes(svg, "text")]


def test_labels_stay_text_in_both_plots():
    names = {"title": HOSTILE, "x_label": HOSTILE, "y_label": HOSTILE}
    curve = lines({HOSTILE: [Point(1, 0.5, 0.2, 0.8)]}, **names)
    heat = heat_map([[0.5]], rows=[HOSTILE], columns=[HOSTILE], **names)
    assert (labels(curve).count(SHOWN), labels(heat).count(SHOWN)) == (4, 5)
    assert not shapes(curve, "script") + shapes(heat, "script")


@pytest.mark.parametrize(("log_x", "ratio"), [(True, 1), (False, 10)])
def test_points_lie_where_their_values_say(log_x, ratio):
    points = [Point(1000, 0, 0, 0.2), Point(10, 1, 0.8, 1), Point(100, 0.5, 0.3, 0.7)]
    dots = shapes(lines({"a": points}, title="t", x_label="x", log_x=log_x), "circle")
    x, y = ([float(dot.attrib[name]) for dot in dots] for name in ("cx", "cy"))
    assert (x[2] - x[1]) / (x[1] - x[0]) == pytest.approx(ratio, rel=0.01)
    assert y[1] - y[0] == y[2] - y[1] > 0


def test_an_unknown_score_is_not_drawn_as_zero():
    svg = heat_map(
        [[0, None, float("nan")]], rows=["r"], columns=list("abc"), title="", x_label="", y_label=""
    )
    assert labels(svg)[-3:] == ["0%", "–", "–"]

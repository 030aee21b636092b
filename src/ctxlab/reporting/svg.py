"""The few SVG shapes that plots are made of. The XML writer escapes every label."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

INK, MUTED, RULE = "#1c2430", "#5b6675", "#dde2e9"
CHARACTER = 7
"""The width of an average character, in pixels."""
_NOT_XML = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Canvas:
    """An SVG drawing with its own font and background, so that it also works as a file."""

    def __init__(self, width: float, height: float, description: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self._root.attrib |= _attributes(
            viewBox=f"0 0 {width:g} {height:g}",
            width=width,
            height=height,
            aria_label=description,
            font_family="system-ui, sans-serif",
            font_size=12,
        )
        self.shape("rect", width=width, height=height, fill="#fff")

    def shape(self, tag: str, hint: str = "", **attributes: str | float) -> Element:
        element = SubElement(self._root, tag, _attributes(**attributes))
        if hint:
            SubElement(element, "title").text = _NOT_XML.sub("\ufffd", hint)
        return element

    def line(
        self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **more: str | float
    ) -> None:
        self.shape("line", "", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)

    def text(
        self,
        x: float,
        y: float,
        label: str,
        anchor: str = "middle",
        fill: str = MUTED,
        most: int = 80,
        **more: str | float,
    ) -> None:
        """Centred on `y`. A label of over `most` characters is cut, and shown whole on hover."""
        cut = len(label) > most
        element = self.shape(
            "text", label if cut else "", x=x, y=y + 4, text_anchor=anchor, fill=fill, **more
        )
        element.text = _NOT_XML.sub("\ufffd", label[: most - 1] + "…" if cut else label)

    def __str__(self) -> str:
        return tostring(self._root, encoding="unicode")


def _attributes(**given: str | float) -> dict[str, str]:
    return {
        name.replace("_", "-"): _NOT_XML.sub("\ufffd", v) if isinstance(v, str) else f"{v:.5g}"
        for name, v in given.items()
    }

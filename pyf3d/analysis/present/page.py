"""An HTML page in one file, with no script. All the text that it is given stays text."""

import io
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from pyf3d.analysis.choosing import destination
from pyf3d.analysis.reader import RunReader
from pyf3d.io.versions import stamp
from pyf3d.own_files import check_own

REPORT = "report.html"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0.2rem } h2 { border-bottom: 1px solid #ccc; margin-top: 2.2rem }
nav a { margin-right: 1rem; white-space: nowrap }
table { border-collapse: collapse; margin: 0.8rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 0.15rem 1.4rem 0.15rem 0; vertical-align: top }
td:first-child { overflow-wrap: break-word; max-width: 24rem }
th { border-bottom: 1px solid #999 } tr + tr td { border-top: 1px solid #eee }
figure { margin: 1rem 0 } svg { max-width: 100%; height: auto }
pre { background: #f5f5f5; padding: 0.8rem; overflow-x: auto; font-size: 13px }
summary { cursor: pointer; margin: 0.5rem 0 }
.note { color: #555 } .warning { background: #fff4d6; border-left: 4px solid #e0a000;
        padding: 0.4rem 0.8rem }
"""


def report_target(run: RunReader | None, directory: Path, path: Any) -> Path:
    """Where a report goes, by default in `directory`. It replaces only an earlier report."""
    target = destination(run, directory / REPORT if path is None else path, [".html"])
    check_own(target, "report", lambda ends: b'name="generator" content="pyf3d-report' in ends)
    return target


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def subheading(text: str) -> str:
    return f"<h3>{escape(text)}</h3>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if it has no rows."""

    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(line(row, "td") for row in rows)
    return f"<table>{line(header, 'th')}{body}</table>" if body else ""


def listing(title: str, text: str) -> str:
    return f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>"


class Page:
    def __init__(self, title: str, sections: Iterable[str]) -> None:
        self._title = title
        self._figures = 0
        self.opening: list[str] = []
        self.sections: dict[str, list[str]] = {section: [] for section in sections}

    def figure(self, figure: Figure, description: str) -> str:
        """As SVG whose words can be searched and read aloud."""
        self._figures += 1
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True}):
            figure.savefig(text := io.StringIO(), format="svg", dpi=110, metadata=nothing)
        drawing = text.getvalue()
        drawing = drawing[drawing.index("<svg") :]
        drawing = re.sub(r'( id="|href="#|="url\(#)', rf"\1f{self._figures}-", drawing)
        return f'<figure aria-label="{escape(description)}">{drawing}</figure>'

    def encode(self) -> bytes:
        shown = {title: [*filter(None, parts)] for title, parts in self.sections.items() if parts}
        anchors = {title: title.lower().replace(" ", "-") for title in shown}
        version = "{format} {version}".format(**stamp("report"))
        lines = [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta name="generator" content="{version}">',
            f"<title>{escape(self._title)}</title><style>{_STYLE}</style></head>",
            f"<body><h1>{escape(self._title)}</h1>",
            *self.opening,
            "<nav>",
            *(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items()),
            "</nav>",
        ]
        for title, parts in shown.items():
            lines += [f'<section id="{anchors[title]}"><h2>{title}</h2>', *parts, "</section>"]
        return "\n".join([*lines, "</body></html>\n"]).encode(errors="replace")

"""The dashboard's widgets and their layout. What they do is in dashboard.py."""

import math
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

import ipywidgets as widgets

OF_THE_SLICE = "the slice"
_MOST_PIXELS = 512  # along each axis of a slice
_LOG_LINES = 12
_MOST_WARNINGS = 5
_TEXT = "line-height: 1.3; margin: 0; white-space: pre-wrap; word-break: normal"


def _sized(kind: type, width: str, name: str, **options: Any) -> Any:
    """`name` becomes the CSS class pyf3d-NAME."""
    widget = kind(layout={"width": width, "flex": "0 0 auto" if "em" in width else None}, **options)
    if widget.style.has_trait("description_width"):
        widget.style.description_width = "initial"
    return widget.add_class(f"pyf3d-{name}")


def _picture(name: str, width: str) -> Any:
    """On a narrow page, one that shares a row moves to a row of its own."""
    layout = {"width": width, "min_width": "min(380px, 100%)", "margin": "0"}
    layout |= {"object_fit": "contain", "display": "none"}
    return widgets.Image(format="png", layout=layout).add_class(f"pyf3d-{name}")


class Panel(widgets.VBox):
    def __init__(self, outline: Mapping[str, Any], field: str, spectrum: str) -> None:
        self._axes, self._lines = outline["fields"], list[str]()
        self._warnings: dict[str, None] = {}
        self.run, self.pause, self.checkpoint, self.set = (
            _sized(widgets.Button, "7.5em", name.lower(), description=name)
            for name in ("Run", "Pause", "Checkpoint", "Set")
        )
        names = [(f"{name} ({u})" if u else name, name) for name, u in outline["units"].items()]
        self.setting = _sized(widgets.Dropdown, "19em", "setting", options=names)
        self.entry = _sized(widgets.Text, "9em", "value")
        self.status, self.remarks = (
            _sized(widgets.HTML, "auto", name) for name in ("status", "remarks")
        )
        self.logarithmic = _sized(
            widgets.Checkbox, "46%", "scale", value=True, description="logarithmic", indent=False
        )
        spectra = {"options": [*outline["spectra"], OF_THE_SLICE], "value": spectrum}
        self.source = _sized(widgets.Dropdown, "18em", "source", description="spectrum", **spectra)
        fields = {"options": list(self._axes), "value": field}
        self.field = _sized(widgets.Dropdown, "18em", "field", description="field", **fields)
        self.axis = _sized(widgets.Dropdown, "8em", "axis", description="cut at")
        self.place = _sized(widgets.FloatSlider, "22em", "place", readout_format=".4g")
        self.shades = _sized(
            widgets.Checkbox, "9em", "shades", description="logarithmic", indent=False
        )
        self.history, self.spectrum = _picture("history", "50%"), _picture("spectrum", "50%")
        self.slice = _picture("slice", "100%")
        self.field.observe(lambda _: self._offer_axes(), "value")
        self.axis.observe(lambda _: self._offer_places(), "value")
        self._offer_axes()
        controls = [self.setting, self.entry, self.set] if names else []
        rows = [
            [self.run, self.pause, self.checkpoint, *controls],
            [self.status],
            [self.logarithmic, self.source],
            [self.history, self.spectrum],
            [self.field, self.axis, self.place, self.shades],
            [self.slice],
            [self.remarks],
        ]
        boxes = [widgets.HBox(row, layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__(boxes, layout={"max_width": "920px"})
        self._view_count = 0  # the front end then counts the places where it is shown

    def on_enter(self, action: Callable[[], None]) -> None:
        """In the value's box."""
        self.entry.on_msg(lambda _, said, __: action() if said.get("event") == "submit" else None)

    def draw(self, name: str, png: bytes) -> None:
        """A picture is hidden until it has been drawn: a browser would show it as broken."""
        picture = getattr(self, name)
        picture.value = png
        picture.layout.display = None

    def _offer_axes(self) -> None:
        """A volume is cut across its shortest axis at first. A face needs no cut."""
        axes, earlier = self._axes[self.field.value], self.axis.value
        options = tuple(axes) if len(axes) > 2 else ()
        if options != tuple(self.axis.options):
            self.axis.options = options
            shortest = min(options, key=lambda name: axes[name][2], default=None)
            self.axis.value = earlier if earlier in options else shortest
        self.axis.disabled = not options
        self.place.disabled = self.axis.value is None or axes[self.axis.value][2] == 1

    def _offer_places(self) -> None:
        if (along := self._axes[self.field.value].get(self.axis.value)) is None:
            return
        first, spacing, count, unit = along
        with self.place.hold_trait_notifications():
            self.place.min, self.place.max = first, first + spacing * (count - 1)
            self.place.step, self.place.value = spacing, first + spacing * (count // 2)
        self.place.description, self.place.disabled = unit, count == 1

    def wanted(self) -> tuple[str, dict[str, Any]]:
        """The field, and the keywords that fetch as much of it as a picture can show."""
        name, axis = self.field.value, self.axis.value
        axes = self._axes[name]
        stride = {n: math.ceil(along[2] / _MOST_PIXELS) for n, along in axes.items() if n != axis}
        return name, {"stride": stride} | ({axis: self.place.value} if axis in axes else {})

    def headline(self, text: str) -> None:
        self.status.value = f"<b>{escape(text)}</b>"

    def say(self, text: str) -> None:
        if lines := [line for line in text.splitlines() if line.strip()]:
            self._lines = [*self._lines, *lines][-max(_LOG_LINES, len(lines)) :]
            self._write_remarks()

    def warn(self, messages: Iterable[str]) -> None:
        """Each is shown once, and does not scroll away with the other lines."""
        if new := [message for message in messages if message not in self._warnings]:
            self._warnings |= dict.fromkeys(new)
            self._write_remarks()

    def _write_remarks(self) -> None:
        latest = list(self._warnings)[-_MOST_WARNINGS:]
        warned = escape("".join(f"Warning: {message}\n" for message in latest))
        said = escape("\n".join(self._lines))
        marked = f"{_TEXT}; border-left: 4px solid #e0a000; padding-left: 0.5em"
        self.remarks.value = (
            f'<pre style="{marked}">{warned}</pre><pre style="{_TEXT}">{said}</pre>'
        )

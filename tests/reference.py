"""Writes docs/reference.md from the code, and adds any new promises to tests/surface.txt.

    python tests/reference.py

It never takes a promise out.
"""

import inspect
import re
import textwrap

import surface
from support.ranks import ROOT

from pyf3d import cli

PAGE, RECORD = ROOT / "docs" / "reference.md", ROOT / "tests" / "surface.txt"

OPENING = """\
# Reference

<!-- Written by `python tests/reference.py`, from the docstrings and help texts. Edit those. -->

## What is public

What this page lists is public. It keeps working, unless [the changelog](../CHANGELOG.md) explains a
break from which users gain:

- the names in `__all__` of `pyf3d` (here `pf`), `pyf3d.mixing` and `pyf3d.placement`, and
  `pf.__version__`; with their arguments, defaults, methods and attributes;
- the methods and attributes of [what they return](#what-calls-return);
- [the commands](#commands) with their flags, and [the environment variables](#environment);
- the names, axes and units of [fields, histories and results](#fields-and-histories).

[Stored files](../io/README.md) keep opening too. All else is private, and may change:

- every other module, such as `pyf3d.lpi`, `pyf3d.driver` or `pyf3d.io`, and all that is in it;
- every name that starts with an underscore, and subclassing any class;
- the names and constructors of returned classes;
- the subclasses of `pf.Error`, so catch that itself;
- the wording of messages and summaries, the look of figures, and the last bits of results.

Bare numbers are in [the deck's units](decks.md#units). Every rank must make a *collective* call, in
the same order. In a signature, what follows `*` is given by name. The arguments of a description,
such as a `Beam`, or of a machine are also its attributes, for reading.
"""
FIELDS = """\
A run has those of its processes. Several waves of one process are numbered, as `srs1` and `srs2`
are, and `srs` is then their sum. With two polarisations, each of the light's complex fields becomes
two, `_x` and `_y`, as `laser` does here. `share_` and `charge_` take any element, where the
composition varies. In the history, `_0`, `_1` and so on are the parts of beams that can be told
apart. [The model](model.md) and [Mixing](mixing.md) say more.

A complex field of light has the intensity as its squared modulus, and includes its tilt. A sum over
envelopes, such as `srs` or `langmuir_wave`, is on the first's carrier, so it holds the beats
between them. `srs_intensity` is the sum of the intensities, without those beats. `laser_intensity`
has the fringes between crossing beams if the grid resolves every tilt, and is their mean otherwise.
Where an edit changes `langmuir_wave`, the envelope with the largest wave in that zone takes it all.
With trapping, `langmuir_wave_slope` and `ion_wave_slope` are the share of the distribution's slope
that is left, in the largest wave of each zone. `ion_wave_laser1_to_laser2` is the wave through
which the first envelope gives power to the second. `opposite_ion_wave` is that through which SBS
light gives power back. It exists once the run needs it, and is no part of `ion_wave`.

Volume fields are at the zones' centres. Reading the light in the volume costs about half a step.
Where ranks share planes it takes messages, so all ranks must read it together.

A laser run's history has a sample for each step. Its shares are of `reference_power`, which is that
step's incident power; or its mean, where bandwidth or the beat of two beams makes it flicker; or
the pulse's peak, while the pulse is off. A reflectivity is all the light that leaves at z = 0, the
seed included. The light stored in the box, which `energy_error` needs, is measured at steps 1, 2, 4
and so on, and then every 32nd.

A bounce number is the geometric mean over the zones, weighted by the photons that each scatters,
and is capped at 1000. Without trapping, `srs_damping_left` and its like are what a steady wave of
that amplitude would be left with. Both are measured at steps 1, 32, 64 and 128, and then every 256
to 4096 steps, on 16 or more planes. Each value is held until the next.
"""


def _prose(text):
    """Plain text as Markdown. What is in backticks is code in both."""
    parts = re.split(r"(``.*?``|`.*?`)", " ".join(text.split()))
    parts[::2] = (re.sub(r"([*<|$\[])", r"\\\1", part) for part in parts[::2])
    return "".join(parts)


def _paragraph(text):
    text = textwrap.dedent(text.removeprefix("Args:\n")) if text.startswith("Args:") else text
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    if text.startswith(" "):
        return f"```text\n{textwrap.dedent(text)}\n```"
    start = r"(\w+(?:, \w+)*): "
    if not re.match(start, text):
        return _prose(text)
    _, *parts = re.split(f"(?m)^{start}", text)
    items = zip(parts[::2], parts[1::2], strict=True)
    return "\n".join(f"- `{'`, `'.join(n.split(', '))}`: {_prose(about)}" for n, about in items)


def _about(value):
    return [_paragraph(text) for text in inspect.getdoc(value).split("\n\n")]


def _call(name, value):
    found = None if isinstance(value, property) else surface.signature(value)
    text = name if found is None else f"{name}{found}".replace(", ", ",\0")
    lines = textwrap.wrap(text.replace(" ", "\1").replace("\0", " "), 96, subsequent_indent="    ")
    return "```python\n" + "\n".join(lines).replace("\1", " ") + "\n```"


def _members(owner, kind, seen):
    """`seen` has those that an earlier class has too, and whose they are."""
    shared, parts = {}, []
    for name, value in surface.members(kind).items():
        if (first := seen.setdefault(value, owner)) != owner:
            shared.setdefault(first, []).append(f"`{name}`")
        else:
            parts += [_call(f"{owner}.{name}", value), *_about(value)]
    told = inspect.getdoc(kind) + str(surface.signature(kind))
    others = [f"`{n}`" for n in surface.attributes(kind) if not re.search(rf"\b{n}\b", told)]
    lines = [f"As for `{first}`: {', '.join(listed)}." for first, listed in shared.items()]
    return [f"Further attributes: {', '.join(others)}."] * bool(others) + lines + parts


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _argument(action):
    if not action.option_strings:
        return f"`{action.metavar or action.dest}`"
    value = f" {action.metavar or action.dest.upper()}"
    value = (
        value + " ..." if action.nargs == "+" else value * (action.nargs or action.nargs is None)
    )
    return ", ".join(f"`{flag}{value}`" for flag in action.option_strings)


def page():
    parts, seen = [OPENING.strip()], {}
    for package, module in surface.PACKAGES.items():
        parts += [f"## {module.__name__}", *_about(module)[: 2 if "placement" in package else 1]]
        for name, value in surface.names().items():
            if name.rpartition(".")[0] == package:
                parts += [f"### {name}", _call(name, value), *_about(value)]
                owner = "sim" if name.endswith("Simulation") else name
                if isinstance(value, type):
                    parts += _members(
                        f"mixing_{owner}" if owner in seen.values() else owner, value, seen
                    )
    parts.append("## What calls return")
    for name, kind in surface.returned().items():
        parts += [f"### The {name}, from {surface.RETURNED[name][0]}", *_about(kind)]
        parts += _members(name, kind, seen)
    parts += ["## Commands", "`pyf3d --version` gives the version, and every command has `--help`."]
    for name, (summary, actions) in surface.commands().items():
        rows = [(_argument(each), _prose(each.help or "")) for each in actions]
        parts += [f"### pyf3d {name}", _prose(summary), _table(("argument", "meaning"), rows)]
        parts += _about(cli._module(name))[1:]
    rows = [(f"`{name}`", about) for name, about in surface.ENVIRONMENT.items()]
    parts += ["## Environment", _table(("variable", "meaning"), rows), "## Settings"]
    for package, listed in surface.settings().items():
        parts.append(f"In a {package} run, `sim.set` takes `{'`, `'.join(listed)}`.")
    parts += ["## Fields and histories", FIELDS.strip()]
    for kind, arrays in surface.data().items():
        rows = [(f"`{name}`", *map(_prose, about)) for name, about in arrays.items()]
        title = f"From {kind}" if "(" in kind else kind.capitalize().replace("field", "fields")
        parts += [f"### {title}", _table(("name", "axes", "unit", "meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def recorded():
    return {line for line in RECORD.read_text().splitlines() if not line.startswith("#")}


if __name__ == "__main__":
    heading = (
        "# What users have been promised. `python tests/reference.py` adds lines; none may go."
    )
    RECORD.write_text("\n".join([heading, *sorted(recorded() | surface.promises()), ""]))
    PAGE.write_text(page())

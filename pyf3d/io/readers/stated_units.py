"""Units that a file states in words, as in "# z in um, Te and Ti in eV".

A unit counts for the names that stand just before it. One that is mentioned, but not plainly for
anything, leaves every unlabelled variable of its kind in doubt.
"""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyf3d.errors import InputError
from pyf3d.io.readers.headings import LONGEST_NAME, Vocabulary, key, kind_of, parsed, words_of
from pyf3d.io.readers.variable import Note, Section, Variable
from pyf3d.unit_text import plain_text

LONGEST_NOTE = 2000  # characters that are looked at

_NAME = (
    r"(?:(?:nano|micro|milli|centi|kilo)?met(?:er|re)s?|microns?|(?:femto|pico|nano)?sec(?:ond)?s?"
    r"|kelvins?|electron_?volts?|radians?|degrees?|n_?c(?:rit|r)?|rad|deg|cc|k?ev|m?k|[numck]?m"
    r"|[fpnum]?s)(?![a-z])"
)
_POWER = r"(?:(?:\^|\*\*)?[{(]?-?[123][})]?(?![\d.]\d))?"
_UNIT = re.compile(
    r"(?i)(?<![a-z/])(?P<factor>(?:1(?:\.0)?e[-+]?\d+|10\^\{?-?\d+\}?)[ *]*)?"
    r"(?P<unit>(?:(?P<count>1|#|n_?e?|particles|electrons)? ?(?:/ ?|\bper ))?"
    rf"{_NAME}{_POWER}(?:(?: ?/ ?| per ){_NAME}{_POWER}|[ .*][fpn]?s\^?\{{?-1\}}?)?)(?![\w/])"
)
_MULTIPLE = re.compile(r"(?i)(?:\bunits of |\[|\((?=10+ ))(\d[\d.]*(?:e[-+]?\d+)?) ?$")
_ANY_UNIT = re.compile(
    r"(?i)(?:(?P<multiple>\bunits of (?:the )?)|\bin (?!units of|mach)|[\[(](?!mach))"
    r"(?P<label>[^\W\d][\w/^-]{,30})|\bmach\b"
)
_SYSTEM = re.compile(
    r"(?i)\b(?:(cgs|mks)\b|(?<=\bin )(?-i:(SI))(?![a-z])|(si)(?=[ _]units)|units?\W+(si)\b)"
)
_SYSTEMS = {
    "cgs": ("cm", "s", "cm/s", "cm^-3"),
    **dict.fromkeys(("si", "mks"), ("m", "s", "m/s", "m^-3")),
}
_FILLERS = re.compile(
    r"a|in|is|are|units?|of|given|measured|expressed|stated|the|and|all|both|everything|col(umns?)?"
    r"|data|values|\d+"
)
_GENERAL = {
    "length": "length lengths distances positions coordinates coordinate space",
    "time": "times",
    "speed": "speed speeds velocities flows",
    "density": "density densities",
    "temperature": "temperature temperatures temp temps t",
}


class _Mention(NamedTuple):
    """A unit in a note, with the words `before` it since the last one.

    `opening` is the name that a line such as "z: ..." begins with. A mention is not `sure` if it
    may be a value, or if it leaves the unit open. A unit that is not `everyday` may be just a word,
    so it counts only beside a variable's name. `kind` is "" if it could measure anything.
    """

    label: str
    kind: str
    before: tuple[str, ...]
    opening: str
    sure: bool = True
    everyday: bool = True


def _respelt(text: str) -> str:
    """A slash after a name, as in Te/eV, reads as "in"."""
    text = re.sub(r"(?i)\belectron[ -]?volts?\b", "eV", text)
    text = re.sub(r"(?i)\b(of|to) (?:the )?critical(?: density)?", r"\1 nc", text)
    text = re.sub(r"(?i)\b(?:normali[sz]ed|scaled) (?:to|by)\b", "in units of", text)
    names = r"t_?[ei]|[xyzrt]|time|n_?e|[uv]_?[xyzr]?"
    return re.sub(rf"(?i)\b(?!n_?e?/n_?c)({names})/", r"\1 in ", text)


def _clause(before: str) -> tuple[str, ...]:
    return tuple(words_of(re.split(r";|\. ", before)[-1]))


def _uncommon(text: str, opening: str) -> Iterator[_Mention]:
    """In a stretch of text that has no everyday unit."""
    end = 0
    for found in _ANY_UNIT.finditer(text):
        before, end = _clause(text[end : found.start()]), found.end()
        label = found["label"] or "a Mach number"
        kind = kind_of(label) if found["label"] else "speed"
        is_multiple = bool(found["multiple"])
        if is_multiple and kind not in _GENERAL.keys() - {"time"}:  # cs is no centisecond
            yield _Mention(label, "", before, opening, sure=False, everyday=False)
        elif kind and label.lower() not in ("a", "as", "at", "in"):
            yield _Mention(label, kind, before, opening, sure=bool(found["label"]), everyday=False)


def _mentions_in(text: str) -> Iterator[_Mention]:
    opening = re.match(r"(?:col\w* ?\d+\W+|\d+\W+)?(.{1,40}?) ?(?:[:=]| - )", text, re.I)
    subject = opening[1] if opening else ""
    end = 0
    words: tuple[str, ...] = ()
    text = _respelt(text)
    for found in _UNIT.finditer(text):
        before = text[end : found.start()]
        near = before[-60:]
        is_introduced = re.search(r"(?i)(?:\b(?:in|of)|[\[({:=,_])[ _]*$", near)
        label = re.sub(r"(?i)^(?:#|particles|electrons)", "", found["unit"]).strip()
        if (len(label) == 1 or re.fullmatch(r"(?i)n_?c\w*", label)) and (
            not is_introduced or text[found.end() :].lstrip().startswith("=")
        ):
            continue
        end = found.end()
        sure = everyday = True
        if multiple := _MULTIPLE.search(near):
            label, before = f"{multiple[1]} {label}", before[: -len(multiple[0])]
            sure = everyday = not multiple[0].startswith("(")
        elif found["factor"] and re.search(r"(?i)(?:\bin|\bunits of|[\[(]) ?$", near):
            label, sure = f"{found['factor'].strip(' *')} {label}", not before.endswith("(")
        elif found["factor"] or re.search(r"(?:^|[^a-zA-Z\d])\d[\d.]*(?:[eE]\d+)? ?$", near):
            yield from _uncommon(before, subject)
            subject = ""  # a value, such as 351 nm
            continue
        yield from _uncommon(before, subject)
        words = _clause(before) or words  # "units: cm, eV" goes on as it began
        yield _Mention(label, kind_of(label), words, subject, sure, everyday)
        subject = ""
    yield from _uncommon(text[end:], subject)
    if system := _SYSTEM.search(text):
        name = system[system.lastindex or 0].lower()
        for label in _SYSTEMS[name]:
            yield _Mention(label, kind_of(label), ("everything",), "")
        # K, eV and keV are all used with either system.
        yield _Mention(f"{name} units", "temperature", (), "", sure=False)


@functools.lru_cache(4096)
def _mentions(text: str) -> tuple[_Mention, ...]:
    lines = plain_text(text[:LONGEST_NOTE]).splitlines()
    return tuple(mention for line in lines for mention in _mentions_in(" ".join(line.split())))


def _subjects(mention: _Mention, vocabulary: Vocabulary, names: set[str]) -> tuple[set[str], bool]:
    """The roles and names that a unit is stated for; and whether it is for all of its kind."""
    found: set[str] = set()
    general = _GENERAL.get(mention.kind, "").split()
    words = list(mention.before)
    is_general = False

    def meanings(name: str) -> set[str]:
        return {vocabulary.role_of_name(name, mention.label), name if name in names else ""} - {""}

    while words:
        counts = range(min(LONGEST_NAME, len(words)), 0, -1)
        if count := next((n for n in counts if meanings("".join(words[-n:]))), 0):
            found |= meanings("".join(words[-count:]))
            is_general |= words[-1] in general and count == 1
            del words[-count:]
        elif words[-1] in general or _FILLERS.fullmatch(words[-1]):
            is_general |= words.pop() in general
        else:
            break
    if words or not found:  # other words come first, so the line's opening may say what it is
        found = meanings(key(mention.opening)) or found
    is_listed = not found and bool({"unit", "units", "all", "everything"} & set(mention.before))
    return found, not words and (is_general or is_listed)


def _is_same(one: str, other: str) -> bool:
    first, second = parsed(one), parsed(other)
    if not (first and second):
        return False
    return first.powers == second.powers and math.isclose(first.scale, second.scale)


def stated_unit(
    section: Section, variable: Variable, role: str, vocabulary: Vocabulary, bare: str
) -> tuple[str, str]:
    """The unit that the section's notes give a variable, and where; or two empty strings.

    `bare` is the unit that it would otherwise be taken in.
    """
    names = {
        key(vocabulary.parts(each)[0]) for each in section.variables if not each.name.isdigit()
    }
    own = {role, vocabulary.role(variable), key(vocabulary.parts(variable)[0])}
    named: list[tuple[str, Note]] = []
    general: list[tuple[str, Note]] = []
    doubts: list[tuple[str, Note]] = []
    kind = vocabulary.kinds.get(role)
    for note in section.notes:
        for mention in (each for each in _mentions(note.text) if each.kind in (kind, "")):
            subjects, is_general = _subjects(mention, vocabulary, names)
            if not (mention.everyday or is_general or subjects & own):
                continue
            if mention.sure and (is_general or subjects & own):
                (general if is_general else named).append((mention.label, note))
            elif not subjects or subjects & own:
                doubts.append((mention.label, note))
    stated = named or general
    first = stated[0][0] if stated else bare
    if others := [each for each in stated or doubts if not _is_same(each[0], first)]:
        raise _unclear(section.path, variable, role, [*stated[:1], others[0]])
    return (first, stated[0][1].place) if stated else ("", "")


def _unclear(
    path: str, variable: Variable, role: str, mentions: Sequence[tuple[str, Note]]
) -> InputError:
    said = " and ".join(f"{note.place} mentions {label}" for label, note in mentions)
    label = mentions[-1][0] if parsed(mentions[-1][0]) else "..."
    return InputError(
        f"In {path}, the unit of '{variable.name}' is unclear: it has no label, but {said}. "
        f'State it, as in units={{"{role}": "{label}"}}.'
    )

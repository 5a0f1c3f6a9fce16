"""Lists of nodes: Slurm's bracket form, and files with a node on each line.

python-hostlist and ClusterShell read the same form, but are under the GPL and the LGPL.
"""

import itertools
import math
import os
import re
import reprlib
from collections.abc import Iterable
from typing import Any

from pyf3d.errors import InputError, StorageError
from pyf3d.files import decode_text

MOST_NODES = 1 << 20
LONGEST_FILE = 1 << 26  # bytes
MOST_LINES = 1 << 22
MOST_BRACKETS = 16  # pairs in one name
_MOST_NUMBERS = 64  # on a line
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_ITEM = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++|[\[\]]")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")


def checked_name(name: Any, where: str) -> str:
    """Names go into files that launchers parse, where any other character could mean something."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"{where}: {reprlib.repr(name)} is not a host name. One has up to 253 letters, digits, "
            "dots, hyphens and underscores, and does not start with a dot or a hyphen."
        )
    return name


def _ranges(text: str, where: str) -> list[tuple[range, int]]:
    """The numbers in a pair of brackets, with the widths that they are padded to."""
    found = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(
                f"{where}: {reprlib.repr(part)} is neither a number nor a rising range. Write "
                "brackets as in node[01-04,07]."
            )
        found.append((range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])))
    return found


def expand(text: str, source: str, room: int = MOST_NODES) -> list[str]:
    """The names in a list such as "a[01-03,07],rack[1-2]n[0-3]", in order."""
    names: list[str] = []
    for item in _ITEM.finditer(text):
        where = f"{source}, at character {item.start() + 1}"
        if item[0] in "[]":
            raise InputError(f"{where}: this '{item[0]}' has no partner. Write as in node[01-04].")
        if item[0].count("[") > MOST_BRACKETS or item[0].count(",") >= MOST_NODES:
            raise InputError(
                f"{where}: a name may have up to {MOST_BRACKETS} pairs of brackets, which make up "
                f"to {MOST_NODES:,} nodes."
            )
        parts = re.split(r"[\[\]]", item[0])
        brackets = [_ranges(part, where) for part in parts[1::2]]
        count = math.prod(sum(len(numbers) for numbers, _ in each) for each in brackets)
        if len(names) + count > room:
            raise InputError(f"{where}: that makes over {MOST_NODES:,} nodes, which is the limit.")
        choices = [[part] for part in parts]
        choices[1::2] = [
            [f"{n:0{width}d}" for numbers, width in each for n in numbers] for each in brackets
        ]
        names += (checked_name("".join(each), where) for each in itertools.product(*choices))
    return names


def fold(names: Iterable[str]) -> str:
    """The bracket form of these names, in their order."""
    runs: list[tuple[str, list[list[str]]]] = []
    for name in names:
        stem = name.rstrip("0123456789")
        digits = name[len(stem) :]
        if not 0 < len(digits) <= 18:
            runs.append((name, []))
        elif not runs or runs[-1][0] != stem or not runs[-1][1]:
            runs.append((stem, [[digits, digits]]))
        elif digits == f"{int((last := runs[-1][1][-1])[1]) + 1:0{len(last[0])}d}":
            last[1] = digits
        else:
            runs[-1][1].append([digits, digits])
    words = []
    for stem, ranges in runs:
        inside = ",".join(low if low == high else f"{low}-{high}" for low, high in ranges)
        words.append(stem + (inside if inside.isdigit() or not inside else f"[{inside}]"))
    return ",".join(words)


def read_lines(path: Any) -> list[tuple[str, str]]:
    """Each line of a text file that is more than a # comment, with its place for an error."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give a file's path, not {reprlib.repr(path)}.")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(LONGEST_FILE + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise StorageError(f"Cannot read {path}: {reason}. Check the path.") from None
    if len(data) > LONGEST_FILE:
        raise InputError(f"{path} is over {LONGEST_FILE >> 20} MiB, which is the limit.")
    text = decode_text(data)
    if max(map(text.count, "\r\n")) > MOST_LINES:
        raise InputError(f"{path} has over {MOST_LINES:,} lines, which is the limit.")
    lines = re.split(r"\r\n|\r|\n", text)
    bare = (line.partition("#")[0].strip() for line in lines)
    return [(f"{path}, line {number}", line) for number, line in enumerate(bare, 1) if line]


def whole_numbers(text: str, where: str) -> tuple[int, ...]:
    words = text.replace(",", " ").split(maxsplit=_MOST_NUMBERS)
    if len(words) > _MOST_NUMBERS:
        raise InputError(f"{where} has over {_MOST_NUMBERS} numbers. Give each place a line.")
    for word in words:
        if not re.fullmatch(r"[0-9]{1,18}", word):
            raise InputError(f"{where}: {reprlib.repr(word)} is not a whole number of 0 or more.")
    return tuple(map(int, words))


def read_nodes(path: str | os.PathLike) -> list[str] | dict[str, tuple[int, ...]]:
    """A machine's `nodes` from a file, in which # starts a comment.

    Either every line is a host and its coordinates, as in ``nid0042 3 0 7``, or every line is
    hosts alone, as in ``nid[0040-0047]``. A host on successive lines, as in PBS_NODEFILE, counts
    once.

    >>> import pathlib
    >>> _ = pathlib.Path("nodes.txt").write_text("a 0 0\\nb 1 0\\n")
    >>> read_nodes("nodes.txt")
    {'a': (0, 0), 'b': (1, 0)}
    """
    lines = read_lines(path)
    if not lines:
        raise InputError(f"{path} lists no nodes. Give one on each line.")
    row = re.compile(r"([^\s,\[\]]+)[\s,]+([-+]?[0-9]+(?![^\s,]).*)")
    located = bool(row.fullmatch(lines[0][1]))
    nodes: dict[str, tuple[int, ...]] = {}
    seen: dict[Any, str] = {}
    for number, (where, line) in enumerate(lines):
        if number and line == lines[number - 1][1]:
            continue
        if bool(match := row.fullmatch(line)) != located:
            what = "no coordinates" if located else "coordinates"
            raise InputError(
                f"{where}: {reprlib.repr(line)} has {what}, unlike the first node. Give them for "
                "every node, or for none."
            )
        place = whole_numbers(match[2], where) if match else ()
        room = MOST_NODES - len(nodes)
        names = [checked_name(match[1], where)] if match else expand(line, where, room)
        for key in [*names, place] if place else names:
            if key in seen:
                raise InputError(f"{where}: {key} is also in {seen[key]}. List each node once.")
            seen[key] = where.rpartition(", ")[2]
        if place and len(place) != len(first := next(iter(nodes.values()), place)):
            raise InputError(
                f"{where} has {len(place)} coordinates, and the first node {len(first)}."
            )
        nodes |= dict.fromkeys(names, place)
    return nodes if located else list(nodes)

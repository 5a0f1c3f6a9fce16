"""A data file's entry in a manifest (io/dump-format.md)."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Annotated, NotRequired, TypedDict

import numpy as np
from msgspec import Meta

from pyf3d.io.validation import NOT_EMPTY, Count, InnerPath, PositiveCount

Dtype = Annotated[str, Meta(pattern=r"\A[<|](b1|[iu][1248]|f[248]|c8|c16)\Z")]
Chunk = tuple[Count, Count, str]  # its offset, its length and its checksum


class PieceEntry(TypedDict):
    """One rank's part of the array `name`, in chunks of `rows` rows."""

    name: str
    dataset: Annotated[str, Meta(pattern=r"/[0-9]{1,10}\Z")]  # ends with the rank
    dtype: Dtype
    start: Annotated[list[Count], NOT_EMPTY]
    stop: Annotated[list[Count], NOT_EMPTY]
    rows: PositiveCount
    deflated: bool
    blocks: list[Chunk]


class Entry(TypedDict):
    path: InnerPath
    bytes: Count
    frame: list[tuple[Count, Count]]  # the offset and length of all that lies between chunks
    frame_checksum: str
    pieces: list[PieceEntry]
    rank: NotRequired[Count]  # that wrote it, if it is in a node's cache


def _fills_its_box(piece: PieceEntry) -> bool:
    shape = [stop - start for start, stop in zip(piece["start"], piece["stop"], strict=False)]
    if len(piece["start"]) != len(piece["stop"]) or min(shape) < 0:
        return False
    rows = piece["rows"]
    row_bytes = math.prod(shape[1:]) * np.dtype(piece["dtype"]).itemsize
    return len(piece["blocks"]) == -(-shape[0] // rows) and all(
        piece["deflated"] or length == row_bytes * min(rows, shape[0] - number * rows)
        for number, (_, length, _) in enumerate(piece["blocks"])
    )


def _lies_in_its_file(entry: Entry) -> bool:
    spans = entry["frame"] + [chunk[:2] for piece in entry["pieces"] for chunk in piece["blocks"]]
    end = max(map(sum, spans), default=0)
    return max(sum(length for _, length in spans), end) <= entry["bytes"]


def make_up(entries: Sequence[Entry], shapes: Mapping[str, Sequence[int]]) -> bool:
    """Whether the pieces are whole, lie within arrays of these shapes, and hold as many values."""
    held = dict.fromkeys(shapes, 0)
    for piece in (piece for entry in entries for piece in entry["pieces"]):
        shape, start, stop = shapes.get(piece["name"], ()), piece["start"], piece["stop"]
        lies_within = len(shape) == len(stop) and all(map(operator.le, stop, shape))
        if not (lies_within and _fills_its_box(piece)):
            return False
        held[piece["name"]] += math.prod(map(operator.sub, stop, start))
    complete = all(held[name] == math.prod(shape) for name, shape in shapes.items())
    return complete and all(map(_lies_in_its_file, entries))

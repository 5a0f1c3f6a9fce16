"""Checks JSON from a file against the type of its record, and names the types of common values.

Records are parsed by Python's json and checked afterwards, because they may hold NaN or Infinity,
which msgspec's parser refuses. A TypedDict's record is used as it was parsed, so keys that this
version does not know stay in it when it is written again.

A run's records have no limit on size, so that whatever was stored can be read. Memory is in
proportion to a file's true size, not to any size that it claims. What a checkpoint's components
saved is trusted once its checksum matches.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta

_SYSTEM_TAKES = r"[^\x00\ud800-\udc7f\udd00-\udfff]{1,4095}\Z"
_STAYS_INSIDE = r"(?s)\A(?!/)(?!(.*/)?\.\.(/|\Z))"

NOT_EMPTY = Meta(min_length=1)
Count = Annotated[int, Meta(ge=0, lt=2**62)]
PositiveCount = Annotated[int, Meta(gt=0, lt=2**62)]
Finite = Annotated[float, Meta(gt=-1e300, lt=1e300)]
FilePath = Annotated[str, Meta(pattern=r"\A" + _SYSTEM_TAKES)]
InnerPath = Annotated[str, Meta(pattern=_STAYS_INSIDE + _SYSTEM_TAKES)]  # below some folder


def fault_in(record: Any, record_type: Any) -> str | None:
    """Where the record departs from its type, in words that follow a file's name."""
    try:
        msgspec.convert(record, record_type)
    except (msgspec.ValidationError, UnicodeError) as error:
        place = "".join(re.findall(r"`\$(\S*)`$", str(error)))
        missing = re.findall(r"^Object missing required field `(\w+)`", str(error))
        place = ".".join([place, *missing]).lstrip(".")
        return f"has been altered: {place or 'its content'} is missing or wrong"
    return None


def names_differ(items: Sequence[Mapping[str, Any]]) -> bool:
    return len({item["name"] for item in items}) == len(items)

"""The name and the unit in a variable's heading, and the role that the name suggests."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from pyf3d.errors import InputError, nearest
from pyf3d.io.readers.variable import Variable
from pyf3d.unit_text import LONGEST_TEXT, Unit, parse_unit

TIME_NAMES = "t times tout dumptime dumptimes timewhole simtime simulationtime timeaxis"
LONGEST_NAME = 4  # words
LONGEST_UNIT = {"length": 1e9, "time": 3.6e15}  # um and ps; Mm and Ps are slips for mm and ps

_BRACKETED = re.compile(r"(.+?)\s*(?:\[(.*)\]|\((.*)\)|\{(.*)\})")
_NO_UNIT = ("", "-", "1", "none", "dimensionless")
_KINDS: dict[str, list[dict[str, int]]] = {
    "length": [{"m": 1}],
    "time": [{"s": 1}],
    "speed": [{"m": 1, "s": -1}],
    "density": [{"m": -3}, {"nc": 1}],
    "temperature": [{"kg": 1, "m": 2, "s": -2}],
    "frequency": [{"cycle": 1, "s": -1}, {"rad": 1, "s": -1}, {"s": -1}],
    "power": [{"kg": 1, "m": 2, "s": -3}],
    "intensity": [{"kg": 1, "s": -3}],
    "fluence": [{"kg": 1, "s": -2}],
    "field": [{"kg": 1, "m": 1, "s": -3, "ampere": -1}],
    "angle": [{"rad": 1}],
    "number": [{}],
}


def key(name: str) -> str:
    """What names are compared by: their letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.replace("\u2091", "e").replace("\u1d62", "i")).lower()


def words_of(name: str) -> list[str]:
    """In lower case. "flowSpeed_2" has flow, speed and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


def parsed(label: str) -> Unit | None:
    try:
        return parse_unit(label, "", any_case=True)
    except InputError:
        return None


@functools.lru_cache(4096)
def kind_of(label: str) -> str:
    """What a unit measures, such as "length" or "other". It is "" for no unit or an unknown one."""
    if not label or not (unit := parsed(label)):
        return ""
    return next((kind for kind, powers in _KINDS.items() if unit.powers in powers), "other")


class Vocabulary:
    """The roles that a reader looks for.

    `aliases` has each role's other names, as keys parted by spaces. `kinds` has what its unit
    measures. The `doubtful` names have their role only beside a unit of that kind. `asked` are the
    names that the deck has given.
    """

    def __init__(
        self,
        aliases: Mapping[str, str],
        kinds: Mapping[str, str],
        doubtful: Iterable[str] = (),
        asked: Iterable[str] = (),
    ) -> None:
        self.kinds = kinds
        self._doubtful = set(doubtful)
        self._asked = set(map(key, asked))
        self._roles = {alias: role for role, text in aliases.items() for alias in text.split()}
        self._roles |= {key(role): role for role in aliases}
        self.split = functools.lru_cache(4096)(self._split)

    def _split(self, heading: str) -> tuple[str, str]:
        """The name and the unit in "Te [eV]", "Te (eV)", "Te_eV", "Te/eV" or "Te in eV"."""
        name = heading.strip().rstrip(",;: ")[:LONGEST_TEXT]
        label = ""
        if found := _BRACKETED.fullmatch(name):
            name, label = found[1], found[found.lastindex or 0].strip()
        if label.lower() not in _NO_UNIT or key(name) in self._roles:
            return name, label
        for gap in reversed(list(re.finditer(r"(?i)[ _](?:in|over)[ _]|\s*[/,]\s*|[ _]", name))):
            stem, suffix = name[: gap.start()], name[gap.end() :]
            role = self._roles.get(key(stem))
            if not role and key(stem) not in self._asked:
                continue
            if sum(key(w) in self._roles or key(w) in self._asked for w in suffix.split()) > 1:
                continue  # it is a line of headings, and trying it as a unit would load Pint
            # Names cannot hold slashes or minus signs: ne_cm3, uz_km_s.
            suffix = re.sub(r"(?i)^(?:per_?)?(c?m3|cc)$", r"/\1", suffix)
            suffix = re.sub(r"(?i)_(?:per_)?(?=[np]?s$)", "/", suffix)
            kind, unit = kind_of(suffix), parsed(suffix)
            fits = kind == self.kinds.get(role) if role else kind in self.kinds.values()
            # z_au is the charge of gold, not a length; and t_min is no time in minutes.
            if unit and fits and not (kind in ("length", "time") and unit.scale > 1):
                return stem, suffix
        return name, label

    def parts(self, variable: Variable) -> tuple[str, str]:
        """A variable's plain name, and its unit or ""."""
        in_table = variable.lines is not None
        name, label = self.split(variable.name if in_table else variable.name.rpartition("/")[2])
        label = (label if in_table else "") or variable.unit.strip() or label
        return name, "" if label.lower() in _NO_UNIT else label

    def role_of_name(self, name: str, label: str = "") -> str:
        role = self._roles.get(key(name), "")
        return "" if key(name) in self._doubtful and kind_of(label) != self.kinds[role] else role

    def roles_among(self, words: Sequence[str], label: str = "") -> list[str]:
        """Those that some words name, the longest name winning at each place."""
        roles, start = [], 0
        while start < len(words):
            stops = range(min(start + LONGEST_NAME, len(words)), start, -1)
            named = ((self.role_of_name("".join(words[start:n]), label), n) for n in stops)
            role, start = next((each for each in named if each[0]), ("", start + 1))
            roles += [role] if role else []
        return roles

    def role(self, variable: Variable) -> str:
        """The role that its format gives it, or else its name, or else its file's name; or ""."""
        if variable.role is not None:
            return variable.role
        name, label = self.parts(variable)
        if (role := self.role_of_name(name, label)) or not variable.alias:
            return role
        roles = set(self.roles_among(words_of(variable.alias.rsplit(".", 1)[0]), label))
        values = {role for role in roles if self.kinds.get(role) not in ("length", "time")} or roles
        return values.pop() if len(values) == 1 else ""

    def known(self, heading: str) -> str:
        """The role of a heading that would be used, or its key if the deck asks for it; or ""."""
        name, label = self.split(heading)
        asked = {key(name), key(heading)} & self._asked
        return self.role_of_name(name, label) or (key(name) if asked else "")

    def named(self, name: str | int, variables: Sequence[Variable]) -> list[Variable]:
        """Those that a deck means by a name, a path, a file's name or a column's number."""
        if isinstance(name, int):
            return [variable for variable in variables if variable.column == name]
        for matches in (
            lambda v: v.name == name.lstrip("/"),
            lambda v: self.parts(v)[0] == name,
            lambda v: key(name) in (key(v.name), key(self.parts(v)[0])),
            lambda v: v.alias and name.rpartition("/")[2] in (v.alias, v.alias.rsplit(".", 1)[0]),
        ):
            if found := list(filter(matches, variables)):
                return found
        return []

    def asked_for(
        self, path: str, asker: str, name: str | int, variables: Sequence[Variable], role: str = ""
    ) -> Variable:
        """The one variable that the deck's argument `asker` names, perhaps for a `role`."""
        found = self.named(name, variables)
        found = [each for each in found if role and self.role(each) == role] or found
        if len(found) > 1:
            raise InputError(
                f"In {path}, more than one variable is called {name!r}. {listing(found)}"
            )
        if not found:
            close = nearest(str(name), [self.parts(variable)[0] for variable in variables])
            hint = f"Did you mean '{close}'? " if close else ""
            raise InputError(
                f"{path} has no {name!r}, which {asker} asks for. {hint}{listing(variables)}"
            )
        return found[0]


def shown(variable: Variable) -> str:
    """Its name, as messages give it and as a deck can ask for it."""
    return variable.alias if variable.alias and variable.name.isdigit() else variable.name


def listing(variables: Sequence[Variable]) -> str:
    names = ", ".join(f"'{shown(variable)[:60]}'" for variable in variables[:40])
    return f"It has: {names or 'no numbers'}{', ...' if len(variables) > 40 else ''}."

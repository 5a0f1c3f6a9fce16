"""Variables that have no role, but may be the flow or the charge that a file seems to lack."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.headings import key, kind_of, shown, words_of
from pyf3d.io.readers.variable import Variable
from pyf3d.plasma.from_file.description import COMPONENTS, FromFile
from pyf3d.plasma.from_file.roles import HIGHEST_CHARGE, Roles
from pyf3d.plasma.ions import atomic_number

LOOKED_AT = 1 << 20  # values of each variable

# Each of these must match a whole word of a name.
_FLOW = re.compile(
    r"\w*vel\w*|\w*flow\w*|mach\w*|speed|drift|m|ma|d[xyzr]dt|[uvw]|[uv](?:[xyzrip]|ion|cm|par)"
)
_OTHER_SPEED = re.compile(
    r"cs|sound\w*|acoustic|th|therm\w*|vt[hei]\w*|alfv.n|group|phase|level\w*"
)
_CHARGE = re.compile(r"z|z(?:bar|eff|star|av|ave|avg|mean|ion|i)\w*|q|\w*charge\w*|ioni[sz]\w*")
_OTHER = re.compile(
    r"rho\w*|den\w*|\w*density|\w*mass\w*|\w*pres\w*|p[eir]?|n[eic]?|nion|t[eir]?|trad|\w*temp\w*"
    r"|\w*energy|e(?:int|ion|ele|rad)|entropy|index|idx|id|[ijk]|zones?|cells?|nodes?|rows?|cycles?"
    r"|steps?|iter\w*|shot|region\w*|ireg|mat|material\w*|\w*frac\w*|share|intensity|power|flux"
    r"|opac\w*|kappa|vol|volume|area|b[xyzr]?|abar|atm\w*|gamma|lambda|ln\w*|log\w*|coulomb"
    r"|err|error|sigma|std|weight|gain|scale|length|unnamed|time\w*|[xyrs]|d[xyzrt]|notes?"
)


def _unused(roles: Roles) -> list[Variable]:
    placed = {variable for _, variable in roles.placed}
    taken = {*roles.fields.values(), *roles.sources, *placed}
    return [v for v in roles.variables if v not in taken and roles.vocabulary.role(v) != "time"]


def _has_word(pattern: re.Pattern[str], name: str) -> bool:
    return any(pattern.fullmatch(word) for word in (*words_of(name), key(name)))


def _some_values(variable: Variable) -> np.ndarray:
    """The finite ones in its first corner, or in all of it."""
    side = LOOKED_AT if variable.size <= LOOKED_AT else 32
    values = variable.read(tuple(slice(0, min(n, side)) for n in variable.shape))
    return np.asarray(values[np.isfinite(values)])


def _candidates(roles: Roles) -> Iterator[tuple[Variable, str, str]]:
    """Each with its name and the kind of its unit. A dump's and FLASH's variables are known."""
    for variable in _unused(roles):
        if variable.role is None and not variable.is_complex and all(variable.shape):
            name, label = roles.vocabulary.parts(variable)
            if not name.startswith(("share_", "charge_")):
                yield variable, shown(variable) if name.isdigit() else name, kind_of(label)


def _could_be_anything(roles: Roles, variable: Variable, name: str, kind: str) -> bool:
    """Whether it lies on the plasma's points, and neither its name nor its unit says what it is."""
    if kind not in ("", "number") or roles.vocabulary.role(variable) or not variable.long_axes:
        return False
    if not key(name) or _has_word(_OTHER, name) or _has_word(_OTHER_SPEED, name):
        return False
    home = roles.home(variable)
    lengths = sorted(variable.shape[n] for n in variable.long_axes)
    beside = [each for each in roles.fields.values() if roles.home(each) == home]
    shapes = [sorted(each.shape[n] for n in each.long_axes) for each in beside]
    alike = (own for own in shapes if len(own) == len(lengths))
    if beside and not any(abs(np.subtract(own, lengths)).max() <= 1 for own in alike):
        return False
    values = _some_values(variable)
    counts_rows = values.size > 1 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(values.size) and not counts_rows


def _is_zero(variable: Variable) -> bool:
    return variable.size <= LOOKED_AT and bool((variable.whole() == 0).all())


def _possible_flows(roles: Roles, has_some: bool) -> list[tuple[Variable, str]]:
    """Each with the kind of its unit. Those whose name or unit suggests a flow come first, and
    they alone count if the file `has_some` components already."""
    hinted, others = [], []
    for variable, name, kind in _candidates(roles):
        if (_has_word(_OTHER_SPEED, name) and not is_mach(name)) or _is_zero(variable):
            continue
        if kind == "speed" or (kind in ("", "number") and _has_word(_FLOW, name)):
            hinted.append((variable, kind))
        elif not has_some and _could_be_anything(roles, variable, name, kind):
            others.append((variable, kind))
    return hinted + others


def find_flow(roles: Roles, axes: Sequence[str]) -> None:
    """Refuse to leave out the flow along one of the file's `axes`, if a variable may be it.

    If the deck has given that component a unit, the one variable that may be it is taken.
    """
    file = roles.file
    present = set(COMPONENTS) & set(roles.fields)
    if "u" in present:
        return
    absent = [f"u{axis}" for axis in axes if f"u{axis}" not in (*present, *file.names)]
    is_declined = any(role in COMPONENTS and name is None for role, name in file.names.items())
    is_sought = absent and "u" in roles.needed and not is_declined
    suspects = _possible_flows(roles, bool(present)) if is_sought else []
    with_unit = [role for role in COMPONENTS if role in file.units and role not in present]
    if len(suspects) == len(with_unit) == 1 and with_unit[0] in absent:
        roles.fields[with_unit[0]] = suspects[0][0]
    elif suspects:
        raise _may_be_flow(roles, *suspects[0], absent[-1])
    elif with_unit and not roles.vocabulary.named(with_unit[0], roles.variables):
        roles.vocabulary.asked_for(roles.title, "units", with_unit[0], roles.variables)


def _asked_as(variable: Variable) -> str:
    name = shown(variable)
    return name if name.isdigit() else f'"{name}"'


def is_mach(name: str) -> bool:
    return bool(re.search(r"(?i)mach|^ma?$|/ ?c_?s\b", name))


def _may_be_flow(roles: Roles, variable: Variable, kind: str, role: str) -> InputError:
    what = "is a speed, but not plainly the flow" if kind == "speed" else "may be the flow"
    naming = f'names={{"{role}": {_asked_as(variable)}}}'
    if is_mach(variable.name):
        naming += f' and give the speed of Mach 1 as its unit, as in units={{"{role}": "400 km/s"}}'
    elif kind != "speed":
        naming += f' and give its unit, as in units={{"{role}": "cm/s"}}'
    return InputError(
        f"In {roles.section_of(variable).path}, '{shown(variable)}' {what}, and nothing "
        f'else is. If it is, say {naming}. If the file has no such flow, say names={{"{role}": '
        "None}."
    )


def check_charge(roles: Roles, givens: Sequence[FromFile]) -> None:
    """Refuse to strip the ions bare, if a variable may be their charge."""
    if "Zbar" not in roles.needed or "Zbar" in (*roles.fields, *roles.file.names):
        return
    symbols = [g.field.partition("_")[2] for g in givens if g.optional]
    for variable, name, kind in _candidates(roles):
        is_called_z = variable in roles.charges_called_z
        is_position = roles.vocabulary.kinds.get(roles.vocabulary.role(variable)) == "length"
        is_hinted = is_called_z or (_has_word(_CHARGE, name) and not is_position)
        if roles.vocabulary.parts(variable)[1] != "e" and kind not in ("", "number"):
            continue
        if not (is_hinted or _could_be_anything(roles, variable, name, kind)):
            continue
        if not is_hinted and (_has_word(_FLOW, name) or _has_word(_OTHER_SPEED, name)):
            continue
        values = _some_values(variable)
        least, most = (0, HIGHEST_CHARGE) if is_hinted else (1, max(map(atomic_number, symbols)))
        if values.size and values.min() >= 0 and least < values.max() <= 1.02 * most:
            mean = " Zeff is not the mean charge of a mixture." if "eff" in key(name) else ""
            ignored = "z" if is_called_z else "Zbar"
            raise InputError(
                f"In {roles.section_of(variable).path}, '{shown(variable)}' may be the "
                f"ions' charge, and nothing else is.{mean} If it is their mean charge, say "
                f'names={{"Zbar": {_asked_as(variable)}}}. For fully stripped ions, say '
                f'names={{"{ignored}": None}}.'
            )

"""The ions zone by zone, where their shares or charges vary in space."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.plasma.from_file.description import FromFile
from pyf3d.plasma.ions import Species, atomic_number
from pyf3d.plasma.quantities import counts_ions, first_false

Locate = Callable[[tuple[int, ...], tuple[int, ...]], str]  # an index and its array's shape
_AT_ONCE = 1 << 14  # zones, which stay in the cache


class LocalSpecies(NamedTuple):
    """As Species, but the share and the charge are each a number or an array."""

    symbol: str
    share: Any
    charge: Any
    mass: float


class Mixture(NamedTuple):
    """The species, with <Z> (electrons per ion), Z* = <Z^2> / <Z>, and <A> in amu."""

    species: tuple[LocalSpecies, ...]
    mean_charge: Any
    effective_charge: Any
    mean_mass: Any


def mixture(ions: Sequence[Species], fields: Mapping[str, Any], where: Any = ...) -> Mixture:
    """The ions in the zones `where` (an index of the fields, such as a slice of planes).

    Whatever has no `share_` or `charge_` field is the number in `ions`; the rest is broadcastable
    arrays in double precision. The shares sum to 1, even after one of them has been edited.
    """
    species = _local(ions, fields, where)
    mean = sum(s.share * s.charge for s in species)
    effective = sum(s.share * s.charge**2 for s in species) / mean
    return Mixture(species, mean, effective, sum(s.share * s.mass for s in species))


def effective_charges(ions: Sequence[Species], fields: Mapping[str, Any], where: slice) -> Any:
    """`mixture`'s Z* alone, in the fields' own precision, which is quick enough for volumes."""

    def local(name: str, nominal: float) -> Any:
        return fields[name][where] if name in fields else nominal

    electrons = squares = 0
    for species in ions:
        charge = local(f"charge_{species.symbol}", species.charge)
        own = local(f"share_{species.symbol}", species.share) * charge
        electrons = electrons + own
        squares = squares + own * charge
    return squares / electrons


def _local(
    ions: Sequence[Species], fields: Mapping[str, Any], where: Any
) -> tuple[LocalSpecies, ...]:
    def local(name: str, nominal: float) -> Any:
        return np.asarray(fields[name][where], np.float64) if name in fields else nominal

    shares = [local(f"share_{s.symbol}", s.share) for s in ions]
    total = sum(shares) if f"share_{ions[0].symbol}" in fields else 1
    return tuple(
        LocalSpecies(s.symbol, share / total, local(f"charge_{s.symbol}", s.charge), s.mass)
        for s, share in zip(ions, shares, strict=True)
    )


def check_shares(fields: Mapping[str, np.ndarray], locate: Callable[..., str]) -> None:
    """Refuse shares that are all 0 in some zone. `locate` is as for check_values."""
    shares = [values for name, values in fields.items() if name.startswith("share_")]
    if not shares or any((values > 0).all() for values in shares):
        return
    present = np.asarray(functools.reduce(np.logical_or, (values > 0 for values in shares)))
    if not present.all():
        raise InputError(
            f"Every share in ions is 0 at {locate(first_false(present))}. Give some species a "
            "share there, even if it is vacuum."
        )


def composed_shapes(
    ions: Sequence[Species], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, tuple[int, ...]]:
    """The most that the fields can vary after `compose`, from how they vary before it."""

    def joined(names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(max, zip(*(shapes[name] for name in names), strict=True)))

    shares = [name for name in shapes if name.startswith("share_")]
    composed = {name: joined(shares) if name in shares else shapes[name] for name in shapes}
    if composed.pop("Zbar", None):
        every = joined(filter(counts_ions, shapes))
        composed |= {f"charge_{species.symbol}": every for species in _left_to_file(ions, shapes)}
    return composed


def _left_to_file(ions: Sequence[Species], fields: Mapping[str, Any]) -> list[Species]:
    """The species whose charges neither the deck nor a variable of their own gives."""
    asked = (s for s in ions if isinstance(s.given_charge, FromFile))
    return [species for species in asked if f"charge_{species.symbol}" not in fields]


def _ionise(ions: Sequence[Species], fields: dict[str, np.ndarray], locate: Locate) -> None:
    """Share out the mean charge, Zbar: every species has one charge, or is bare if it cannot.

    The mean is a rising, concave, piecewise linear function of that charge, with a piece for each
    number of species that are bare. So the charge is the largest of the pieces' inverses.
    """
    mean = fields.pop("Zbar").astype(np.float64)
    most = max(atomic_number(species.symbol) for species in ions)
    if not (possible := mean <= 1.02 * most).all():  # files round, and tables overshoot
        index = first_false(possible)
        raise InputError(
            f"The file's mean charge, Zbar, is {mean[index]:.4g} at {locate(index, mean.shape)}, "
            f"but no species in ions can have more than {most}. Check ions, or ignore Zbar with "
            'names={"Zbar": None}.'
        )
    free = sorted((species.symbol for species in _left_to_file(ions, fields)), key=atomic_number)
    local = {species.symbol: species for species in _local(ions, fields, ...)}
    rest = mean - sum(s.share * s.charge for s in local.values() if s.symbol not in free)
    common = np.zeros(())
    for n, symbol in enumerate(free):
        share = sum(local[other].share for other in free[n:])
        common = np.maximum(common, rest / np.where(share > 0, share, np.inf))
        rest = rest - local[symbol].share * atomic_number(symbol)
    for symbol in free:
        fields[f"charge_{symbol}"] = np.minimum(common, atomic_number(symbol)).astype(np.float32)


def _normalised(shares: list[np.ndarray], shape: tuple[int, ...]) -> list[np.ndarray]:
    """Each share over their sum. Only a few planes at a time are held in double precision."""
    found = [np.empty(shape, np.float32) for _ in shares]
    step = 1 + _AT_ONCE // max(1, shape[1] * shape[2])
    for start in range(0, shape[0], step):
        some = slice(start, start + step)
        parts = [values[some].astype(np.float64) for values in shares]
        total = sum(parts)
        for part, values in zip(parts, found, strict=True):
            np.divide(part, total, out=values[some])
    return found


def compose(ions: Sequence[Species], fields: dict[str, np.ndarray], locate: Locate) -> None:
    """Turn the sampled profiles into fields: shares that sum to 1, and charges above 0."""
    if names := [name for name in fields if name.startswith("share_")]:
        shape = np.broadcast_shapes(*(fields[name].shape for name in names))
        check_shares(fields, lambda index: locate(index, shape))
        fields.update(zip(names, _normalised([fields[name] for name in names], shape), strict=True))
    if "Zbar" in fields:
        _ionise(ions, fields, locate)
    for species in ions:
        name = f"charge_{species.symbol}"
        if name not in fields:
            continue
        charged = (fields[name] > 0) | (fields.get(f"share_{species.symbol}", 1) == 0)
        if not charged.all():
            raise InputError(
                f"The charge of {species.symbol} in ions is 0 at "
                f"{locate(first_false(charged), charged.shape)}. It must be above 0 wherever "
                "the species has a share: neutral atoms are not modelled."
            )
        fields[name] = np.where(fields[name] > 0, fields[name], np.float32(species.charge))

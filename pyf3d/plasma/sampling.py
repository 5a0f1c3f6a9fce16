"""The plasma's fields on a rank's zones, the same bit for bit however the grid is split."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from pyf3d import units
from pyf3d.description import Default, arguments, flatten_argument, has_default, stated
from pyf3d.driver.grid import Grid
from pyf3d.driver.restart.digests import Digest, of_parts, part_sums
from pyf3d.errors import Error, InputError
from pyf3d.parallel.box import Box
from pyf3d.plasma.arrays import from_xarray
from pyf3d.plasma.composition import compose, composed_shapes
from pyf3d.plasma.description import Plasma, given_profiles
from pyf3d.plasma.fit import longest_box
from pyf3d.plasma.from_file.description import FromFile
from pyf3d.plasma.mesh import Meshed, Rotated
from pyf3d.plasma.profiles import Function, Profile, Uniform, place, zone_points
from pyf3d.plasma.quantities import FLOW, check_values
from pyf3d.plasma.snapshot_record import describe_placement

if TYPE_CHECKING:
    from pyf3d.parallel.world import World

PIECE = 1 << 18  # zones evaluated at once


@dataclasses.dataclass(frozen=True)
class SampledPlasma:
    """`fields` holds ne (n/nc), Te, Ti (keV) and ux, uy, uz (um/ps) as float32 arrays over a rank's
    box, of length 1 along y or x where no rank's values vary. `digests` tells them from others.
    `across` names those that vary across some plane, which a box one zone wide cannot see.

    If the composition varies it also holds share_<symbol> for every species, and charge_<symbol>
    for each one whose charge varies: see composition.mixture. For a plasma from a file,
    `mesh` says where the box lies in it: see snapshot_record.py. `account` says what became of
    each of the file's variables: see from_file/account.py.
    """

    fields: dict[str, np.ndarray]
    digests: dict[str, Digest]
    across: set[str]
    mesh: dict[str, Any] | None
    account: list[dict[str, str]]


def describe_plasma(plasma: Plasma) -> dict[str, Any]:
    """Flat, plain settings that tell two plasmas apart. Not collective; reads no file."""
    settings: dict[str, Any] = {
        f"plasma.{n}": _describe(n, given)
        for n, given in given_profiles(plasma).items()
        if not (isinstance(given, FromFile) and given.optional)
    }
    settings["plasma.ions"] = [[s.symbol, s.share, s.charge, s.mass] for s in plasma.ions]
    if has_default(plasma, "flow"):
        for key in (f"plasma.{name}" for name in FLOW):
            settings[key] = Default(settings[key], "flow" in stated(plasma))
    for name in arguments(plasma):
        if name not in ("ne", "Te", "Ti", "flow", "ions"):
            flatten_argument("plasma", plasma, name, settings)
    return settings


def _describe(name: str, given: Any) -> float | str:
    if isinstance(given, float | str):
        return given
    if isinstance(given, FromFile):
        options = arguments(given.file)
        del options["path"]
        for key in ("names", "units", "materials"):
            options[key] = dict(sorted(options[key].items()))
        options["variable"] = given.variable or None
        words = (f"{key}={value}" for key, value in options.items() if value not in (None, {}))
        return ", ".join([f"file {given.file.title}", *words])
    try:
        if callable(given):
            x, y, z = np.ix_([0.0, 1.7], [0.0, -2.3], [0.9, 31.0, 470.0])
            values = Function(name, given, 1.0).at((x.T, y, z.T))
            return f"a function giving {', '.join(f'{value:.6g}' for value in values.flat)}"
        digest = xxhash.xxh3_64(repr(given.dims).encode())
        for array in (given, *(given[dimension] for dimension in given.dims)):
            magnitude, unit = units.split(array, name)
            digest.update(repr(unit and unit.scale).encode())
            for part in np.array_split(magnitude, 1 + array.size // PIECE):
                # The last bits of a computed array depend on the processor.
                bits = np.ascontiguousarray(part, np.float64).view(np.int64)
                digest.update((bits + (1 << 27) >> 28).data)
        return f"an array with checksum {digest.hexdigest()}"
    except (Error, ValueError, TypeError):  # sampling reports the fault, if it is in the box
        return "a function" if callable(given) else "an array"


@contextmanager
def _profiles(
    plasma: Plasma, grid: Grid, wavelength: float, world: "World", record: bool
) -> Iterator[tuple[dict[str, Profile], list[dict[str, str]]]]:
    """Collective. The profiles, with their files open, and the account of those. An Error in the
    block reaches all ranks."""
    givens = given_profiles(plasma)
    from_files = {name: given for name, given in givens.items() if isinstance(given, FromFile)}
    with ExitStack() as stack:
        profiles: dict[str, Profile] = {}
        account = []
        serving: Callable[[], AbstractContextManager[None]] = nullcontext
        if from_files:
            from pyf3d.io.served import FileServer
            from pyf3d.plasma.from_file.loading import load_profiles

            server = stack.enter_context(FileServer(world))
            serving = server.serving
            for file in dict.fromkeys(given.file for given in from_files.values()):
                wanted = {name: given for name, given in from_files.items() if given.file is file}
                loaded, entries = load_profiles(
                    file, list(wanted.values()), len(plasma.ions), wavelength, server, record
                )
                account += entries
                fields = {name: given.field for name, given in wanted.items()} | {"Zbar": "Zbar"}
                profiles |= {name: loaded[own] for name, own in fields.items() if own in loaded}
        with world.agreeing():
            for name in (name for name in givens if name not in from_files):
                profiles[name] = _in_memory(name, givens[name], wavelength)
        in_order = {name: profiles[name] for name in (*givens, "Zbar") if name in profiles}
        try:
            with world.agreeing(), serving():
                yield in_order, account
        except InputError as error:
            with world.agreeing(), serving():
                length = longest_box(profiles, grid) if world.rank == 0 else None
            if length := world.broadcast(length):
                raise InputError(f"{error} A box up to {length:g} um long would fit.") from None
            raise


def _in_memory(name: str, given: Any, wavelength: float) -> Profile:
    if isinstance(given, float | str):
        return Uniform(name, given, wavelength)
    return (Function if callable(given) else from_xarray)(name, given, wavelength)


def varying_axes(
    plasma: Plasma, grid: Grid, wavelength: float, world: "World"
) -> dict[str, tuple[bool, bool]]:
    """Collective, and cheap for any grid. Whether each field may vary in (y, x).

    Sampling may find that a field varies less than this says, never more.
    """
    with _profiles(plasma, grid, wavelength, world, record=False) as (profiles, _):
        shapes = {name: profile.survey(grid) for name, profile in profiles.items()}
    agreed = world.broadcast(composed_shapes(plasma.ions, shapes))
    return {name: (bool(ny > 1), bool(nx > 1)) for name, (_, ny, nx) in agreed.items()}


def sample_plasma(
    plasma: Plasma, grid: Grid, wavelength: float, box: Box, world: "World"
) -> SampledPlasma:
    """Collective. The fields at the centres of the zones of `box`, which this rank holds.

    `wavelength` is the first beam's, in um. A fault in any rank's box is raised on all.
    """

    def locate(index: tuple[int, ...], shape: tuple[int, ...]) -> str:
        zone = [[start + i] for start, i in zip(box.start, index, strict=True)]
        return place(zone_points(grid, *zone), (0, 0, 0), shape)

    with _profiles(plasma, grid, wavelength, world, record=True) as (profiles, account):
        shapes = {name: profile.survey(grid) for name, profile in profiles.items()}
        fields = {n: _sample(n, profile, shapes[n], grid, box) for n, profile in profiles.items()}
        compose(plasma.ions, fields, locate)
    flat = {axis: _flatten(fields, axis, box, world) for axis in (2, 1)}
    # Values that stand for whole rows count once, on the ranks that hold the rows' starts.
    repeated = {name for axis, names in flat.items() if box.start[axis] for name in names}
    counted = {n: f[:0] if n in repeated or not box.size else f for n, f in fields.items()}
    sums = world.all_gather({n: part_sums(f, box.start) for n, f in counted.items()})
    digests = {f"plasma.{n}": of_parts(part[n] for part in sums) for n in fields}
    from_files = (n for n, given in given_profiles(plasma).items() if isinstance(given, FromFile))
    meshed = [p for p in map(profiles.get, from_files) if isinstance(p, Meshed) and p.axes]
    fullest = max(meshed, key=lambda profile: len(profile.axes), default=None)
    mesh = describe_placement(fullest, grid) if fullest else None
    across = {name for name in fields if name not in flat[1] or name not in flat[2]}
    return SampledPlasma(fields, digests, across, mesh, account)


def _sample(
    name: str, profile: Profile, surveyed: tuple[int, ...], grid: Grid, box: Box
) -> np.ndarray:
    full = (True, surveyed[1] > 1, surveyed[2] > 1)
    shape = tuple(n if keep else 1 for n, keep in zip(grid.shape, full, strict=True))
    own = Box(
        tuple(i if keep else 0 for i, keep in zip(box.start, full, strict=True)),
        tuple(i if keep else 1 for i, keep in zip(box.stop, full, strict=True)),
    )
    field = np.empty(own.shape, np.float32)
    if isinstance(profile, Meshed | Rotated) and box.size:
        # Reaching to the next rank's first zone leaves no node between two ranks unseen.
        ends = zip(box.start, np.minimum(box.stop, np.subtract(grid.shape, 1)), strict=True)
        profile.check_between(zone_points(grid, *ends))
    for piece in Box.whole(shape).pieces(PIECE, meeting=own):
        part = piece.overlap(own)
        # A function's last bit may depend on the length of its arrays; interpolation's does not.
        evaluated = piece if isinstance(profile, Function) else part
        indices = [
            np.arange(a, b) if keep else [n // 2]
            for a, b, keep, n in zip(evaluated.start, evaluated.stop, full, grid.shape, strict=True)
        ]
        points = zone_points(grid, *indices)
        values = profile.at(points)
        locate = functools.partial(place, points, shape=values.shape)
        check_values(name, values, locate, profile.title, profile.remedy, neutral=True)
        if isinstance(profile, Function) and piece.shape != shape:
            profile.check_pointwise(points, values)
        field[part.within(own)] = np.broadcast_to(values, evaluated.shape)[part.within(evaluated)]
    field += 0  # -0.0 and 0.0 must have one checksum
    return field


def _flatten(fields: dict[str, np.ndarray], axis: int, box: Box, world: "World") -> list[str]:
    """Collective. Cut to length 1 along `axis` the fields that do not vary along it; name them."""
    first = (slice(None),) * axis + (slice(0, 1),)
    digests = dict.fromkeys(fields, "")
    for name, field in fields.items():
        pairs = zip(field, field[first], strict=True)
        if field.shape[axis] < 2 or all((plane == edge).all() for plane, edge in pairs):
            digests[name] = xxhash.xxh3_64_hexdigest(field[first].tobytes())
    across = [(int(box.start[n]), int(box.stop[n])) for n in range(3) if n != axis]
    reports = [r for r in world.all_gather((repr(across), digests) if box.size else None) if r]
    names = []
    for name, field in fields.items():
        seen = {(where, theirs[name]) for where, theirs in reports}
        if all(digest for _, digest in seen) and len(seen) == len(dict(seen)):
            fields[name] = field.max(axis, keepdims=True, initial=-np.inf)
            names.append(name)
    return names

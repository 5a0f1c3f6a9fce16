"""What a deck says about the plasma."""

import dataclasses
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.description import Description, checked_keywords
from pyf3d.errors import InputError
from pyf3d.named_axes import call_on_axes
from pyf3d.plasma import quantities
from pyf3d.plasma.from_file.description import FromFile, PlasmaFile
from pyf3d.plasma.ions import Species, atomic_number, is_profile, parse_ions, parse_materials
from pyf3d.plasma.quantities import FIELD_UNITS, FLOW

if TYPE_CHECKING:
    import xarray as xr

LARGEST_COULOMB_LOG = 100


class Plasma(Description):
    """The plasma at the start of a run.

    Each profile is a number, a function f(x, y, z) of broadcastable arrays in um, or an xarray
    array, which is interpolated linearly. Its axes are among x, y and z, or among z and the
    distance r from the beam's axis. Any of them may carry a unit.

    Args:
        ne: The electron density, in n/nc of the first beam: 0 <= ne < 1.
        Te: The electron temperature, in keV.
        Ti: The ion temperature, in keV.
        ions: Element symbols mapped to shares by number, or to (share, charge) for ions that are
            not fully stripped. A share or a charge may be a profile; shares are normalised in
            each zone.
        flow: The three profiles (ux, uy, uz) in um/ps, or one function that returns all three.
        coulomb_log: A fixed Coulomb logarithm, in place of those worked out for each zone: the
            free-free one for light, and that of transport.
        relativistic: Whether the Langmuir wave's electrons are relativistic, which raises the
            peak gain of SRS by tens of percent. False gives the textbook's Maxwellian ones.

    Profiles are sampled at the zones' centres, with the same bits on any number of ranks. A unit
    may be in a string, in a Pint, Astropy or unyt quantity, or in the attribute `units` of an
    xarray array or its coordinates. A function is called on pieces of the box, so its value may
    depend only on its own point: no `z.max()`, and no random numbers. Arguments called x, y or z
    get that coordinate, in any order.

    `ions` may also be a formula such as "C5H12", or give a species in full, as in {"Li": {"share":
    1, "charge": 2, "mass": 6.015}}, with the mass in amu. The symbols are those of the elements,
    and D, T, He3 and He4. If any share varies, the run has a field `share_<symbol>` for every
    species, and it has `charge_<symbol>` for each charge that varies. The numbers in `plasma.ions`
    are then nominal. `ne` is the electrons' density whatever the ions are. Scattering takes at most
    8 species of a mixture that varies.

    A value is refused if it is NaN, infinite or negative. So is a temperature of 0 or of 100 keV or
    more, a component of flow of 30 um/ps or more, a charge above the atomic number, and a charge of
    0 where its species has a share. `ne` may be 0, but must be under 1 at every zone's centre and
    at a profile's points between them. A profile must reach every zone's centre. Nothing is
    extrapolated, except that the innermost cell of a radial axis reaches r = 0, and the outermost
    cells reach their faces where a file gives those. Bad values outside the box do not matter. In a
    FLASH file, and in an oblique or r-z cut of a file with several axes, only the nodes next to a
    zone's centre are checked. If a fault lies past the entrance, the error gives the length of box
    that would fit.

    Making a Plasma is not collective, and evaluates nothing.

    >>> plasma = Plasma(lambda x, y, z: 0.05 + z / 4000, Te="2000 eV", Ti=1, ions={"C": 1, "H": 1})
    >>> plasma.Te
    2.0
    """

    ne: Any
    Te: Any
    Ti: Any
    ions: Any
    flow: Any = (0.0, 0.0, 0.0)
    coulomb_log: float | None = None
    relativistic: bool = True

    def _validate(self) -> None:
        self.ne = _profile("ne", self.ne)
        self.Te = _profile("Te", self.Te)
        self.Ti = _profile("Ti", self.Ti)
        self.ions = parse_ions(self.ions)
        if callable(self.flow):
            self.flow = tuple(_Component(self.flow, axis) for axis in range(3))
        components = units.items(self.flow, "Plasma flow, which is (ux, uy, uz),", 3)
        self.flow = tuple(map(_profile, FLOW, components))
        self.relativistic = units.flag(self.relativistic, "Plasma relativistic")
        if self.coulomb_log is not None:
            self.coulomb_log = units.positive(self.coulomb_log, "", "Plasma coulomb_log")
            if self.coulomb_log > LARGEST_COULOMB_LOG:
                raise InputError(
                    f"Plasma coulomb_log is {self.coulomb_log:g}, but it is the logarithm, "
                    "usually 2 to 15. Give that, or leave it out."
                )

    @classmethod
    @checked_keywords
    def from_file(
        cls,
        path: "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | xr.Dataset",
        ions: Any = None,
        *,
        materials: Mapping[str, Any] | None = None,
        names: Mapping[str, str | int | None] | None = None,
        units: Mapping[str, Any] | None = None,
        origin: Any = None,
        direction: Any = None,
        time: Any = None,
        ne: Any = None,
        Te: Any = None,
        Ti: Any = None,
        flow: Any = None,
        coulomb_log: float | None = None,
        relativistic: bool | None = None,
    ) -> "Plasma":
        """A plasma from a text table, VisIt curves, an HDF5, netCDF, openPMD, FLASH, NumPy or
        MATLAB file, or a pyf3d run or dump. The run lists what it made of each variable.

        Args:
            path: Relative to the working directory, or else to the deck's folder. It may be a list
                of files, each with some of the variables; or an xarray Dataset.
            ions: As for Plasma, and a share or a charge may be the name of a variable. A list of
                symbols takes the shares from the variables share_<symbol>. Charges that are left
                out come from charge_<symbol> or the mean charge, Zbar, if the file has them.
            materials: In place of `ions`: the file's variables of mass fraction, mapped to what
                each is made of, as in {"cham": "He", "targ": "CH"}.
            names: What the file calls any of x, y, z, r, ne, Te, Ti, ux, uy, uz, ur, Zbar and time,
                where its names are not the usual ones. None says that it has no such variable. A
                lone r means a sphere, and r with z a cylinder.
            units: Units for any of the same, which overrule the file's labels.
            origin: Where the beam's axis enters the box, as (x, y, z) in the file's frame, in um.
            direction: The way that the beam travels in the file's frame: by default +z, or
                towards the centre of a sphere. The flow is rotated into the beam's frame.
            time: The moment to take, in ps, from a file that has several. From a run or a dump it
                is by default the latest.
            ne, Te, Ti, flow, coulomb_log: As for Plasma, for what the file lacks. They are in the
                beam's frame.
            relativistic: As for Plasma, whose default it has if it is left out.

        The format is told from the content. In `names`, a variable is a name, an HDF5 path, or a
        column's number from 0. Common names, such as nele, electron_density, tele, T_e, tion, vz,
        velz, radius and distance, need no `names`, in any letter case. v or velocity is the flow
        along a file's only axis. If two variables fit one name, the file is refused. A profile that
        both the deck and the file give is the deck's, with a warning.

        Flow that a file lacks is 0, and ions whose charge it lacks are bare. So a file is refused
        if an unused variable may be what is missing. One may be the flow if it has the unit of a
        speed, or a name such as Mach, w or drift; or if it has no unit and an unknown name, and the
        file has no other component of flow. One may be the charge if it has a name such as Zstar or
        ionization, with values from 0 to 120; or if it has no unit and an unknown name, no negative
        values, and a largest value between 1 and the highest atomic number. Columns of zeros, of
        text and of row numbers do not count, nor do well-known quantities such as rho, pressure or
        cs. A Mach number needs the speed of Mach 1 as its unit, as in units={"uz": "400 km/s"}.

        A variable's unit is the first of these: that in `units`, whose keys may also be the file's
        names; its label, which is a heading such as "Te [eV]", a row of units, the attribute
        `units`, an ECSV header, or openPMD's unitSI and unitDimension; words in the file's
        comments, titles, text attributes and strings, such as "z in um, Te and Ti in eV" or "cgs
        units"; and the deck's bare unit. Words that leave a doubt are refused until `units` settles
        it. They are a unit of the right kind that belongs to no name, two units for one variable,
        "units of" something unknown, and a temperature under "cgs" or "SI", which may be K or eV.
        An unlabelled temperature is refused if its values suit the other temperature's unit better
        than keV. So is a label that no value fits, such as nc on values near 1e27. Letter case is
        free, but an exact symbol wins, so KM/S is km/s and Mm/s is never mm/s.

        Moments are never merged. Their times may be a column or a variable, such as time, t,
        DumpTimes, time_whole or cycle; a line above each block of rows, such as "# time = 1.5 ns";
        the iterations of an openPMD file; or those of the files in a list. Times without a unit are
        in ps. `time` must be a stored time to within 0.5%, or to within one step of a run. Rows
        whose positions start again over the same ground are taken for blocks, and are refused if
        they have no times.

        Variables that `ions` names are fractions by number, or number densities. Those of
        `materials` are fractions by mass, or partial densities. Zbar is shared out so that the mean
        is kept: all species have one charge, except those too light for it, which are bare. This is
        a rule of thumb, and no ionisation balance. Zeff or Z* counts as Zbar only for a single
        species. An unlabelled Z beside z or distance is the mean charge.

        In a text table, a heading may be "Te [eV]", "Te (eV)", "Te_eV", "Te/eV" or "ne [1e20
        cm^-3]", and the header may be a comment. Cells are parted by commas, semicolons, tabs, bars
        or spaces, and may be quoted. Numbers may have decimal points or commas, and Fortran's
        1.0D+20 and 1.0+100 are read. 1,234 is refused unless other cells, or semicolons between
        them, show what the comma means; and between semicolons, 1.234 needs another cell to show
        what the point means. Titles, footers, blank rows and comments after #, %, ! or // are
        passed over, as are lines that begin with a semicolon that is not the delimiter. The
        encoding is UTF-8, UTF-16, UTF-32 or Windows-1252. Rows may be in any order and unevenly
        spaced, and with two or three coordinates they must fill a rectangular mesh.

        Each file of a list, and each curve of a file, may have its own points. A curve is pairs of
        numbers under a line "# name", as VisIt saves them. In a pair of columns with no header, the
        second goes by the file's name. The first is a position, whose axis and unit `units` must
        give, as in {"r": "cm"}.

        In HDF5, netCDF, NumPy and MATLAB files, each variable has its own axes, in any order, and
        axes of length 1 are dropped. Coordinates are the values' positions, the zones' edges, or
        the arrays of meshgrid. Axes are named by netCDF's dimensions, HDF5's dimension scales or
        labels, or an attribute axes, axisLabels, dims or dimensions. Unnamed ones are matched by
        length if that leaves no doubt. The attributes scale_factor, add_offset, `_Unsigned`,
        `_FillValue`, missing_value, valid_range, valid_min and valid_max are honoured. openPMD
        meshes may be Cartesian, or thetaMode with only the mode 0, in either dataOrder. Structures
        and records are opened up, pickled objects are refused, and a .npy array goes by its file's
        name.

        Lagrangian zones, as from HYADES and HELIOS, have edges that move with time, with the flow
        on the edges. Such a file does not say whether it is a slab or a sphere. If R or
        zone_boundaries has negative values and there is no `origin`, it is a slab along z.
        Otherwise R is a sphere's radius, and zone_boundaries is refused. names={"z": "R"} or
        names={"r": "zone_boundaries"} settles it.

        A FLASH plot file or checkpoint needs the `flash` extra. It may be Cartesian, 2D cylindrical
        or 1D spherical. ne is nele, or ye times dens times Avogadro's number. Te and Ti are tele
        and tion, or temp if it has neither. Zbar is ye / sumy. The flow is velx, vely and velz,
        without any flow around the axis or the centre. No other variable has a role, so a species
        may be called ne or ti. Values are interpolated linearly between cells' centres on the
        finest block at each place, across blocks and levels too. Only the blocks that hold the box,
        and their neighbours, are read.

        For a pyf3d run, `path` is its directory or the index of one dump. All fields come from one
        dump: the one with most of the plasma's fields, then the fullest, then the latest. The
        density is converted to the new beam's critical density. The grid may differ, and `origin`
        and `direction` are in the old box's frame.

        `origin` and `direction` may also have one value for each of the file's axes, in the order
        r, x, y, z. A Cartesian file is uniform along the axes that it lacks. A sphere needs
        `origin`, and a lone x or y needs `direction`. The beam's frame is right-handed, and its y
        axis is the one nearest the file's y. For a beam along y, or in the plane of an x-y file, it
        is the one nearest the file's z.

        A text table may have 32 MiB, 2,097,152 lines, 1,000 columns and 65,536 characters a line,
        with its header within 1,000 lines and 128 KiB of the first row. A file may have 4,194,304
        nodes along an axis and 10,000 arrays, curves or meshes, and a list may have 1,000 files. A
        .npz file, or a .mat file before version 7.3, is read whole, and may have 1 GiB unpacked.
        Units are looked for in the first 2,000 lines of notes, and 2,000 characters of each. A
        FLASH file may have 16,777,216 cells in a block, and 50 levels. Curvilinear meshes, adaptive
        ones other than FLASH's, and netCDF's CDF-5 format are not read. Variables of up to 32,768
        values are broadcast, and larger ones are sent in windows of at most 8 MiB to the ranks that
        ask. The whole file is also read once for its checksum.

        This call is not collective and reads nothing. Rank 0 alone reads the file, when the
        Simulation is first used.

        >>> plasma = Plasma.from_file(
        ...     "capsule.nc", ions={"C": 1, "H": 1}, names={"r": "xs"}, units={"ne": "m^-3"},
        ...     origin=(0, 0, 2400), direction=(0, 0, -1))
        """
        if (ions is None) == (materials is None):
            raise InputError(
                'Plasma.from_file needs one of ions, such as ions={"C": 1, "H": 1}, and materials, '
                'such as materials={"cham": "He", "targ": "CH"}.'
            )
        made_of = {} if materials is None else parse_materials(materials)
        per_amu = {name: _per_amu(species) for name, species in made_of.items()}
        file = PlasmaFile(path, names, units, origin, direction, time, per_amu)
        if made_of:
            ions = {s.symbol: _in_material(s) for species in made_of.values() for s in species}
        plasma = cls(
            FromFile(file, "ne") if ne is None else ne,
            FromFile(file, "Te") if Te is None else Te,
            FromFile(file, "Ti") if Ti is None else Ti,
            parse_ions(ions, file),
            tuple(FromFile(file, name) for name in FLOW) if flow is None else flow,
        )
        options: dict[str, Any] = {"coulomb_log": coulomb_log, "relativistic": relativistic}
        return dataclasses.replace(plasma, **{n: v for n, v in options.items() if v is not None})


def _per_amu(ions: tuple[Species, ...]) -> dict[str, float]:
    mass = sum(species.share * species.mass for species in ions)
    return {species.symbol: species.share / mass for species in ions}


def _in_material(species: Species) -> dict[str, Any]:
    """Its entry in `ions`. The file ionises it, unless the deck has lowered its charge."""
    details = {"share": f"share_{species.symbol}", "mass": species.mass}
    stripped = species.charge == atomic_number(species.symbol)
    return details if stripped else details | {"charge": species.charge}


def given_profiles(plasma: Plasma) -> dict[str, Any]:
    """What the deck gave for each field."""
    given = dict(zip(FIELD_UNITS, (plasma.ne, plasma.Te, plasma.Ti, *plasma.flow), strict=True))
    given |= {f"share_{species.symbol}": species.given_share for species in plasma.ions}
    given |= {f"charge_{species.symbol}": species.given_charge for species in plasma.ions}
    return {name: profile for name, profile in given.items() if profile is not None}


@dataclasses.dataclass(frozen=True)
class _Component:
    """One component of a function that returns the whole flow."""

    flow: Callable[..., Any]
    axis: int

    def __call__(self, x: Any, y: Any, z: Any) -> Any:
        flow = call_on_axes(self.flow, x=x, y=y, z=z)
        return units.items(flow, "Its result, (ux, uy, uz),", 3)[self.axis]


def _profile(name: str, given: Any) -> Any:
    """A number in the deck's units, an absolute density as text, or what is sampled later."""
    title = f"Plasma flow {name}" if name in FLOW else f"Plasma {name}"
    if is_profile(given):
        return given
    if isinstance(given, os.PathLike | Mapping) or units.is_sequence(given):
        raise InputError(
            f"{title} must be a number, a function f(x, y, z) or an xarray array with named "
            f"axes, not {reprlib.repr(given)}. For a file, use Plasma.from_file."
        )
    magnitude, unit = units.split(given, title)
    if name == "ne" and quantities.is_absolute_density(unit):
        return _absolute_density(units.number(given, "cm^-3", title))
    if name == "ne":
        value = units.number(magnitude, "", title) * (unit.scale if unit else 1)
    else:
        value = units.number(given, FIELD_UNITS[name], title)
    if not quantities.is_usable(name, value):
        remedy = "Check the unit" if unit else f'Then write "{value:g} {{unit}}"'
        raise InputError(f"{title} {quantities.complaint(name, value, remedy=remedy)}")
    return value


def _absolute_density(value: float) -> str:
    """It stays in cm^-3 until the first beam's wavelength is known."""
    if value < 0:
        raise InputError(f"Plasma ne {quantities.unphysical('ne', value, '')}")
    if 0 < value < quantities.THINNEST:
        raise InputError(
            f"Plasma ne is {value:g} cm^-3, which is all but vacuum. Check the unit: "
            "a share of the critical density takes none."
        )
    return f"{value!r} cm^-3"

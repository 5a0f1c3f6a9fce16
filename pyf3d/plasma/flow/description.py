"""The plasma's flow, as a deck lists it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.plasma.process import Process

ELECTRONS = ("isothermal", "adiabatic", "energy")
BOUNDARIES = ("periodic", "open", "wall")  # in the order of csrc/flow/fluid.h


class Hydro(Process):
    """The plasma flows, under its pressure and the light's ponderomotive force.

    electrons: "isothermal" keeps Te as the deck gives it. "adiabatic" gives them the index 5/3.
        "energy" adds laser heating and exchange with the ions. Listing `HeatConduction` turns
        "isothermal" into "energy".
    damping: ion Landau damping as a share of the frequency: a transverse ion wave decays at
        damping |k| c_s. None is the kinetic value for each plane's mean plasma, and 0 is off.
    boundaries: "periodic", "open", "wall" or "auto": one for all axes, three for (x, y, z), or a
        mapping such as {"z": "wall"}. With "auto", z is open, and x and y are periodic unless the
        grid has a rim, when they are open.
    hold_background: keep the deck's plasma steady where no light acts on it, even though it is not
        in equilibrium, and evolve only the departure from it.

    `damping` is from 0 to 1. The deck's own `flow` is not damped, so launch a test wave with a
    density ripple or with `sim.edit("ux")`. `HeatConduction` is refused with "adiabatic". An edit
    of one share of the ions scales all of them to a sum of 1. A mixture that varies may have 16
    species.

    The fields that you read, dump or edit are those of the plasma's last step. After an edit, the
    light sees the new values as they are until the next such step. A resumed run takes the fields
    that evolve from its checkpoint. If `allow_changes` lets the deck's plasma differ, that alters
    only the background, with a warning. If it lets `Hydro` be dropped, the plasma is frozen as it
    then stands; and if it lets `Hydro` be added, the flow starts from the plasma as it was edited.

    Making one is not collective.

    >>> physics = [pf.Absorption(), pf.Hydro(electrons="energy", hold_background=True)]
    """

    electrons: str = "isothermal"
    damping: Any = None
    _: KW_ONLY
    boundaries: Any = "auto"
    hold_background: bool = False

    def _validate(self) -> None:
        self.electrons = units.choice(self.electrons, ELECTRONS, "Hydro electrons")
        self.hold_background = units.flag(self.hold_background, "Hydro hold_background")
        if self.damping is not None:
            self.damping = units.number(self.damping, "", "Hydro damping")
            if not 0 <= self.damping <= 1:
                raise InputError(
                    f"Hydro damping = {self.damping:g} must be a share of the ion wave's "
                    "frequency, from 0 to 1, such as 0.1. None is the kinetic value."
                )
        given = self.boundaries
        if isinstance(given, Mapping):
            for axis in given:
                if axis not in ("x", "y", "z"):
                    raise InputError(f"Hydro boundaries has no axis {axis!r}. Use x, y and z.")
            given = [given.get(axis, "auto") for axis in "xyz"]
        elif isinstance(given, str):
            given = [given] * 3
        self.boundaries = tuple(
            units.choice(kind, (*BOUNDARIES, "auto"), f"Hydro boundaries along {axis}")
            for axis, kind in zip("xyz", units.items(given, "Hydro boundaries", 3), strict=True)
        )

"""Electron heat conduction, as a deck lists it."""

from dataclasses import KW_ONLY
from typing import Any

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.plasma.process import Process

MODELS = ("local", "nonlocal")


class HeatConduction(Process):
    """Electron heat conduction. Listed without `Hydro`, it evolves Te in a plasma at rest.

    model: "local" is Spitzer and Harm's conductivity. "nonlocal" divides it, in each transverse
        mode k, by 1 + (30 k lambda_e)^(4/3).
    flux_limit: f, which keeps the heat flux under f ne Te sqrt(Te / me). None is no limit.

    f is above 0 and at most 1, and acts on the size of the whole gradient. With "nonlocal" too, it
    acts on the flux that the nonlocal factor leaves. Heat crosses only periodic ends of the box,
    and never enters vacuum. The nonlocal model takes zones under 1% of their plane's mean density
    for vacuum. It slows a transverse ripple's conduction along z too, but a plane's mean conducts
    locally, so in 1D the two models are the same.

    The warning that the heat flux has not settled means that 60 passes did not settle the limiter,
    usually in near vacuum. The step is still conservative, and the run goes on. Set such densities
    to 0, or smooth the profile. The run stops if one pass takes 1000 iterations, or if the numbers
    overflow.

    Making one is not collective.

    >>> physics = [pf.Absorption(), pf.HeatConduction(flux_limit=0.06)]
    """

    model: str = "local"
    _: KW_ONLY
    flux_limit: Any = None

    def _validate(self) -> None:
        self.model = units.choice(self.model, MODELS, "HeatConduction model")
        if self.flux_limit is not None:
            self.flux_limit = units.number(self.flux_limit, "", "HeatConduction flux_limit")
            if not 0 < self.flux_limit <= 1:
                raise InputError(
                    f"HeatConduction flux_limit = {self.flux_limit:g} must be a share of the "
                    "free-streaming flux, above 0 and at most 1, such as 0.06. None is no limit."
                )

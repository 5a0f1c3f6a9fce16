"""The table of waves, and the arrays that hold each light wave and plasma wave.

A process's `_couplings(site)` gives the table's rows. The site has the laser, the light that other
processes have added, and the wavelength at which a kind of wave gains most. The method is first
called with no plasma, when the Simulation is made. The site then gives NaN for the wavelengths that
the run will choose, so the method must do no more than make rows. It is called again whenever the
run surveys its gain.

Everything else reads the table. arrays.py makes from it the one list of arrays that allocation,
checkpoints and the forecast of memory use. lpi/diagnostics makes the fields, the history's columns,
and the record in each launch that analysis reads. csrc/light/network.h steps any table, and
csrc/light/star.h is faster where the laser pumps every other light wave through one plasma wave
each.

Anti-Stokes light of forward scatter is the pump of a second coupling, whose daughter is the first
one's pump. A process has the setting `seed` only if just one of its light waves has a `Seed`.

The kernels' words:

ring: the planes that hold one light wave. It turns by one slot a step, which moves the light.
strand: up to eight zones of a plane in each vector lane, which the light's kernel works on
    together.
star: a table in which the laser pumps every other light wave, each through one plasma wave.
shape: the poles of one zone, measured against its peak.
palette: the list of all the shapes that a wave uses.
tallies: the power that leaves the light in each plane.
deposits: the heat, momentum and pressure that the light gives to each zone.
"""

"""The public `Run`: a reader, with the instruments and the presentation as its methods.

Each method imports what it needs, so that opening a run loads neither SciPy nor Matplotlib.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from pyf3d.analysis.reader import RunReader
from pyf3d.description import checked_keywords, html_table, no_attribute
from pyf3d.driver.deck.study import current_study
from pyf3d.errors import InputError
from pyf3d.files import absolute
from pyf3d.plasma.time_means import Average

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Run(RunReader):
    """A run's output, from `open_run`. Each use reads afresh; none is collective."""

    @property
    def _instruments(self) -> "dict[str, Callable[..., xr.Dataset]]":
        return {name: getattr(self, name) for name in ("fabs", "nbi", "transmitted", "speckle")}

    @checked_keywords
    def reflectivity(
        self,
        process: str = "all",
        *,
        between: Any = None,
        aperture: bool = False,
        beam: int | str | None = None,
        f_number: Any = None,
    ) -> "Average":
        """Backscattered over incident energy, with an error that allows for bursts.

        process: "sbs", "srs", one wave such as "srs2", or "all".
        between: two times in ps. By default, the second half of the last stretch that has the
            beam on and no set or edit in it.
        aperture: count only the light that goes back into a lens.
        beam: count only the light and the lens of one beam, by its number; or of all the beams of
            one envelope, such as "laser2" for the second quad.
        f_number: resizes the lenses. That needs a `PlaneDump`, as does one beam of a quad.

        The default stretch begins at the last set or edit that has at least 4 steps after it. A
        pulse is on while its power is at least 5% of its peak, and a rise within the first tenth
        counts as on from the start. If over 8 changes in the second half of the run go on to its
        end, as with feedback, they are averaged over.

        The error is the standard error of a correlated series, by Geyer's initial positive
        sequence. In the tests, on bursts whose correlation time is up to 3% of the record, its rms
        matches the scatter between records to 15%. With under 10 independent samples and an error
        above 1%, the call warns that the error is rough. The summary then says "Not settled" if the
        two halves of the average differ by over 5%. It also does if over 2% of the power is still
        going to fill the box.

        A phase plate's lens is its square or round aperture, out to sin(angle) = 1 / 2f from its
        centre. That of a Gaussian, a function or a file is a cone of three standard deviations of
        the beam's spread along one axis. A plane wave's is one mode. A mode on the edge counts by
        the share of its cell that is inside. Along an axis with one zone, all the light is in the
        lens.

        For example, ``r = run.reflectivity("sbs", aperture=True); print(r.value, r.error)``.
        """
        from pyf3d.analysis.instruments.reflectivity import reflectivity

        return reflectivity(self, process, between, aperture, beam, f_number)

    @checked_keywords
    def fabs(
        self,
        process: str = "sbs",
        *,
        between: Any = None,
        resolution: Any = None,
        time_resolution: Any = None,
        beam: int | str | None = None,
        f_number: Any = None,
    ) -> "xr.Dataset":
        """The spectrum of the backscatter that goes into the lenses. Every run keeps it.

        It holds `streak`, in W/um against `time` and the vacuum `wavelength` in um; and the means
        `spectrum` and `power` (W). The instrument's response is a Gaussian, of full widths at half
        maximum `resolution` (um) and `time_resolution` (ps). The rest is as for `reflectivity`.

        The product of the two widths cannot be under 0.441 lambda^2 / c, and a request for less is
        refused. If you give one, the other is the narrowest possible. If you give neither,
        `time_resolution` is a twelfth of the record. The result's attributes hold the widths that
        were used. Lines are wider within about two response times of the record's ends, and of a
        moment at which the run shortened its step. Polarisations, modes and envelopes add in power.

        A run with a directory keeps the light in each envelope's lenses at every step, so nothing
        is aliased, and the power is exact. For the spectrum's shape, the lens's modes are added
        with random signs into 64 channels, which has no bias, and is exact for up to 64 modes. With
        more, one speckle's weight is uncertain by an eighth. In a flow that gave each speckle its
        own colour, benchmarks/kept_spectrum.py found an rms error of 1.2% of the width in the
        centroid, and 0.6% in the width. A step takes at most 272 bytes of disk for one backward
        wave. A branch, or a run that release 0.1.0 began, has this record only from where it
        resumed.

        A `PlaneDump` is used instead if it has every step, or if `f_number` or one beam of a quad
        needs it. Its `every` must be in `Steps`. Samples dt apart span lambda^2 / (c dt), which is
        4 nm for 0.1 ps at 351 nm. The call warns of aliasing if the seed, the laser's bandwidth or
        the linear gain lies beyond that span, or if over 5% of the power is in its outer fifth. A
        line that drifts right out of the span can go unnoticed.

        For example, ``run.fabs("sbs", resolution="0.1 nm").streak.plot()``.
        """
        from pyf3d.analysis.instruments.streak import fabs

        return fabs(self, process, between, resolution, time_resolution, beam, f_number)

    @checked_keywords
    def nbi(
        self,
        process: str = "sbs",
        *,
        between: Any = None,
        beam: int | str | None = None,
        f_number: Any = None,
    ) -> "xr.Dataset":
        """The mean backscatter that misses the lenses, from a `PlaneDump`.

        It holds `image`, in W per pixel against the angles in vacuum in degrees; its sum, `power`;
        and `whole_image`, which includes the lenses. The arguments are as for `reflectivity`.

        A pixel is a mode of the box, and in 3D `image / solid_angle` is in W/sr. The plasma outside
        the box is taken to be layered across z, so sin(angle) = k lambda / 2 pi. A seed's angle,
        which is given in the plasma, therefore comes out smaller by the refractive index. Light
        that returns along a beam tilted toward +x is at negative `angle_x`. Angles use each
        envelope's central wavelength, so light 1% from that centre has an angle that is off by 1%.

        For example, ``run.nbi("sbs").image.plot()``.
        """
        from pyf3d.analysis.instruments.far_field import nbi

        return nbi(self, process, between, beam, f_number)

    @checked_keywords
    def transmitted(
        self,
        light: str = "laser",
        *,
        between: Any = None,
        beam: int | str = 0,
        f_number: Any = None,
    ) -> "xr.Dataset":
        """One beam's mean far field past the box, from a `PlaneDump`. Or "forward_srs" light's.

        It holds `image` and `power`, as `nbi` does; `deflection_x`, `deflection_y`, `spread` and
        `incident_spread`, in degrees in vacuum; and `spray`, the share outside the lens's cone.

        The beam has the modes that are nearer to its lens than to any other. The deflection is the
        centroid less the incident beam's, and the spread is the rms angle about the centroid.
        `incident_spread` is NaN unless `laser_entrance` was recorded.

        For example, ``float(run.transmitted().deflection_x)``.
        """
        from pyf3d.analysis.instruments.far_field import transmitted

        return transmitted(self, light, between, beam, f_number)

    @checked_keywords
    def speckle(
        self,
        field: str = "laser_intensity",
        time: Any = None,
        *,
        z: Any = None,
        region: Any = None,
        series: str | None = None,
    ) -> "xr.Dataset":
        """Statistics of a dumped intensity, on the plane nearest to `z` (um), or in mid-box.

        It holds `contrast`, `contrast_along_z`, `mean_intensity`, `peak_intensity`, `power_above`
        each multiple of the mean, and the full widths at half maximum of the autocovariance in um:
        `width_x`, `width_y` and `length`. `region`, such as {"x": (-20, 20)}, is by default the
        middle of the first beam's spot. `time` and `series` are as for `field`.

        One polarisation from a square phase plate has a contrast of 1, a width of 0.886 f lambda,
        and (1 + u) exp(-u) of its power above u times the mean. With N speckles in the region, the
        figures scatter by about 1 / sqrt(N). A beam's edge would count as contrast, so give a
        `region` for a tilted or a Gaussian beam. `length` is NaN if the dump is too short to show
        it.

        For example, ``float(run.speckle(z=100).contrast)``.
        """
        from pyf3d.analysis.instruments.speckle import speckle

        return speckle(self, field, time, z, region, series)

    @checked_keywords
    def compare(
        self,
        measured: Any,
        *,
        process: str | None = None,
        between: Any = None,
        resolution: Any = None,
        time_resolution: Any = None,
        start: Any = None,
        incident_power: Any = None,
        beam: int | str | None = None,
        f_number: Any = None,
    ) -> "xr.Dataset":
        """A measured spectrum or history of backscatter, beside the run's light in the lens.

        measured: a table's path, or a DataFrame, with wavelengths or times and their unit.
        resolution, time_resolution: the instrument's response, as for `fabs`.
        start: the time in a history's table at which the run begins, in ps.
        incident_power: the measured beam's, in W. It scales the run's watts to the table's.

        It holds `signal`, `centroid`, `width` and `power`, each over the `source` "measured" and
        "simulated". The other arguments are as for `reflectivity`.

        The table has up to a million rows. Its axis is headed `wavelength`, `shift` (from the first
        beam's wavelength) or `time`, with a unit. A signal in %/nm, 1/nm or %, or headed
        `reflectivity` alone, is a share of the incident power. One in W/nm or GW is a power. With
        any other unit, or none, only the shape is compared, and the run is scaled to the same area.
        A column headed `error`, `sigma` or `uncertainty` is drawn as a band. By default `process`
        is the one in the column's name; or else the nearest in wavelength, or for a history all of
        them.

        The run is blurred by the response, and then averaged over each of the table's pixels.
        Without a response, a spectrum has the default of `fabs`, and a history is not blurred. Both
        curves are measured over the table's range, and within the run. The centroid is that of the
        points above a tenth of the peak, and the width is between the outermost places at half the
        peak. The power is a spectrum's integral or a history's mean, and includes any baseline.

        For example, ``run.compare("shot3.csv", resolution="0.05 nm").centroid``.
        """
        from pyf3d.analysis.instruments.comparison import Request, compare

        ask = Request(
            process, between, resolution, time_resolution, start, incident_power, beam, f_number
        )
        return compare(self, measured, ask)

    def plot(
        self, what: str = "history", path: str | os.PathLike | None = None, **options: Any
    ) -> "Figure":
        """Draw one figure, and save it if `path` names a .png, .pdf or .svg file.

        `what` is "history", a column of the history, a dumped field, or one of "fabs", "nbi",
        "transmitted" and "speckle", which take the options of those methods. A field takes `time`,
        `series` and `at`, such as {"z": 100}. All take `log=True`, which is the default for a field
        that grows by decades along z. "fabs" and a reflectivity take `measured`, with the options
        of `compare`, and then overlay it.

        For example, ``run.plot("laser_intensity", "beam.png", time=10, at={"y": 0})``.
        """
        from pyf3d.analysis.present.plots import plot

        return plot(self, self._instruments, self.compare, what, path, options)

    @checked_keywords
    def movie(
        self,
        field: str,
        path: str | os.PathLike,
        *,
        at: Any = None,
        series: str | None = None,
        log: bool | None = False,
    ) -> Path:
        """Write a field's dumps, on one colour scale, to a .gif file, or with ffmpeg to an .mp4.

        With `log=None`, the scale is chosen as `plot` chooses it.

        For example, ``run.movie("sbs_intensity", "sbs.gif", at={"y": 0}, log=True)``.
        """
        from pyf3d.analysis.present.plots import movie

        return movie(self, field, path, at, series, log)

    @checked_keywords
    def report(
        self,
        path: str | os.PathLike | None = None,
        *,
        between: Any = None,
        measured: Any = (),
        process: str | None = None,
        resolution: Any = None,
        time_resolution: Any = None,
        start: Any = None,
        incident_power: Any = None,
    ) -> Path:
        """Write one self-contained HTML page, by default report.html in the run's directory.

        Its means are taken `between` two times in ps. `measured` is a table or a list of them,
        which are set beside the run with the options of `compare`.

        For example, ``run.report("shot3.html", measured="fabs.csv", resolution="0.05 nm")``.
        """
        from pyf3d.analysis.present.report import write_report

        comparisons = [
            self.compare(
                table,
                process=process,
                between=between,
                resolution=resolution,
                time_resolution=time_resolution,
                start=start,
                incident_power=incident_power,
            )
            for table in (measured if isinstance(measured, list | tuple) else [measured])
        ]
        if (
            not comparisons
            and (process, resolution, time_resolution, start, incident_power) != (None,) * 5
        ):
            raise InputError("Without `measured`, a report takes no option but `between`.")
        return write_report(self, self._instruments, path, between, comparisons)

    def export(self, what: str, path: str | os.PathLike, **options: Any) -> list[Path]:
        """Write a table to a .csv file, or "fields" to a folder for ParaView and VisIt.

        The tables are "history", "balance", "settings", "spectrum", and all that `plot` draws, with
        its options. "fields" takes `fields`, `time` and `series`. Returns the files to open.

        For example, ``run.export("spectrum", "sbs.csv", resolution="0.1 nm")``.
        """
        from pyf3d.analysis.present.exports import export

        return export(self, self._instruments, what, path, options)

    @checked_keywords
    def export_feedback(self, path: str | os.PathLike, *, between: Any = None) -> "xr.Dataset":
        """Write what the rad-hydro run needs back to a netCDF-4 file, and return the same.

        It holds each beam's backscattered and transferred power (W), and the heating (W) and force
        (N) in each cell of the snapshot that the box was cut from. All are means `between` two
        times in ps: by default, as for `reflectivity`.
        For example, ``run.export_feedback("feedback.nc", between=(20, 50))``.

        The snapshot itself is not needed. The file replaces an earlier export, but no other file.
        Powers come from every step. Each dump stands for the time since the one before, so put
        `between` on the dumps' times. A dump may have a `stride`, but no `at` or `region`, and a
        field that was not dumped is left out with a warning.

        `transferred_power` is measured where the light leaves. It is a beam's transmitted and
        backscattered power, less what that would be if every beam lost its power at the same rate
        along its path. So it also holds any difference in the beams' absorption, or in what SRS
        leaves in the plasma. If all the apertures overlap, the export warns, and has only the sums
        over the beams.

        The cells are whole shells of a sphere, whole rings of an r-z snapshot, or Cartesian boxes
        without end along any axis that the file lacks. The force has the components of that
        geometry. A cell's faces lie midway between the file's own points, which for FLASH are those
        of a uniform mesh at the finest level. If the plasma was not from a file, the cells are the
        dump's zones. Along an axis with one zone, all of the deposit goes on the beam's axis. Of a
        mesh with over 1,048,576 cells, or over 4,096 along an axis, only the part around the box is
        exported. If that still has over 4,194,304 cells, or 4,096 along an axis, it is coarsened by
        halves.
        """
        from pyf3d.analysis.feedback import export_feedback

        return export_feedback(self, path, between)

    def __repr__(self) -> str:
        return f"<pyf3d run in {self.directory}>"

    def _repr_html_(self) -> str:
        from pyf3d.driver.console import display

        history = self.history
        launches = self.launches
        columns = self._directory.identity()["columns"]
        rows = []
        if steps := history.sizes[columns[0]["name"]]:
            last = [float(history[column["name"]][-1]) for column in columns]
            rows += [*display.latest(columns, last), ("steps", str(steps))]
        rows += display.setting_rows(launches[-1]["settings"] if launches else {}, self.changes)
        rows += [("dumps", ", ".join(self.field_names) or "none"), ("launches", str(len(launches)))]
        return html_table(f"Run in {self.directory}: {self.status}", rows)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            no_attribute(self, name)


@checked_keywords
def open_run(directory: str | os.PathLike) -> Run:
    """Open a run's directory for reading, even while the run goes on. Not collective.

    For example, ``open_run("runs/speckle").history["sbs_reflectivity"].plot()``.
    """
    if not isinstance(directory, str | os.PathLike):
        raise InputError(f"open_run takes the path of a run's directory, not {directory!r}.")
    return Run(current_study().locate(absolute(directory)))

"""Run a deck over values of its parameters, for its reflectivity or its threshold.

A scan has at most 10,000 cases. Values are as for --set, but sequences need
brackets, as in 'zones=(32,32,96),(64,64,96)'. A case runs in
cases/POINT/seedN/run, whatever the deck's `directory` and `restart` say, and
prints to log.txt beside that. pf.open_run in the deck follows it there, but
files that the deck writes for itself are not redirected. If a deck steps
several simulations, the last to start is measured. A deck with no Checkpoint
gets one every 10 minutes.

If the deck, an input or a --set has changed, each case is resumed. A later
`until` extends it, an earlier one measures it only up to then, and changed
physics is refused. Given a scan's directory, the command leaves out the stale
cases, whose files have changed since they ran. A failed or stale case, or an
unfinished search, makes the exit status 1.

A case's inputs are the deck's modules, the files and runs that it reads, and
the environment variables that it names. A new date or a comment is no change,
except that a file over 64 MiB is known by its size and date. A file that is
not on this machine counts as unchanged. The scan sees the files that pyf3d,
Python's `open` and h5py read. It sees one that netCDF4 or the like reads only
if the deck or a --set spells out its name.

table.csv has each point's backscatter, transmission and absorption with their
standard errors, the steady estimate, and `reduced_to` for a 1D, 2D or slab
grid. Over seeds, an error is the seeds' scatter over the root of their number,
but no less than their own errors imply. thresholds.csv has each curve's
`threshold` and `unit`; its range, from `least` to `most`, and that range's
`confidence`; the `runs`; and the `state`, which is found, below, above or
unfinished. Without --find, a threshold is interpolated in the logarithm of the
reflectivity, and its range is that of one standard error, which leaves the
interpolation out.

--find searches the first axis that is two numbers, which may have a unit. If
the deck refuses fractions, the search keeps to whole numbers. If the ends span
zero, the tolerance is a share of at least a tenth of the distance between
them. Earlier runs within the range count, and the runs that are chosen do not
depend on -j or on interruptions. If both ends are on one side, the search
tries the middle, repeats the nearest point, and says that the curve stays
below or above; it can miss a narrow peak. Of two thresholds it gives one. For a
jump, it gives the two values between which three seeds on each side put it.

--converge compares the transmission, and the reflectivity into the lens,
since a finer grid admits more noise outside it. In 3D, `step` costs 2 runs,
and `across`, `along` and `width` cost 4 each. A refinement that the grid does
not have is left out, and one that the deck refuses is reported as not tested.
Beams keep their intensity, and a spot keeps its size. For `dimension`, a grid
that is itself 2D gets a y like its x, but of only 32 speckles or 64 zones,
whichever is more, if its beams fill the box. A 1D grid gets 32 speckles each
way.

A seed gives the same speckles on any grid in one box, so changes are taken
seed by seed. In another box or dimension it gives other speckles. There the
verdict uses Student's factor for the number of seeds in place of two errors,
and one seed decides nothing unless the reflectivity changes tenfold. The
--seeds that it advises settle a doubt about four times in five.

--slurm writes an array with a task for each unfinished case; past 1,000, tasks
take several cases in turn. -j limits how many run at once. With --find, the
array is one round, of 2 to 16 runs for each curve, so repeat the command after
each.
"""

import argparse
import fcntl
import math
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from pyf3d.cli.arguments import add_settings, count
from pyf3d.errors import InputError, RunError, StorageError, suggestion
from pyf3d.files import absolute
from pyf3d.io import durable
from pyf3d.io.run_directory.directory import RunDirectory
from pyf3d.parallel.job import session
from pyf3d.parallel.job.launch import launch
from pyf3d.study.scan.cases import (
    MOST_CASES,
    REFINEMENTS,
    Case,
    Scan,
    is_current,
    times_between,
    write_record,
)
from pyf3d.study.scan.jobs import COMMAND, run_here, slurm_script

if TYPE_CHECKING:
    from pyf3d.study.scan.results import Result

LEVEL, TOLERANCE = 0.01, 0.1
MOST_RUNS = 100  # for one threshold, unless --runs says otherwise


def _share(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 < value < 1:
        raise argparse.ArgumentTypeError(f"give a share between 0 and 1, not '{text}'")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "deck",
        metavar="DECK",
        help="the Python file to run; or a scan's directory, to tabulate it as it stands",
    )
    add("axes", nargs="*", metavar="NAME=A,B,...", help="a parameter's values; all are combined")
    add("--seeds", type=count, metavar="N", help="random seeds at each point (default: 1)")
    add_settings(parser, " in every case")
    add(
        "--find",
        metavar="PROCESS",
        help="sbs or srs: search NAME=LOW,HIGH for where its reflectivity crosses --threshold",
    )
    add("--runs", type=count, metavar="N", help="the most for one threshold (default: 100)")
    add(
        "--converge",
        action="store_true",
        help="also halve dx and dy, dz and the step, double the box's width, and run in 3D",
    )
    add("--refinements", metavar="A,B,...", help=f"--converge with only: {', '.join(REFINEMENTS)}")
    add(
        "-o",
        "--output",
        metavar="DIR",
        help="where the scan goes (default: scans/ and the deck's name)",
    )
    add("-j", "--jobs", type=count, metavar="N", help="cases at a time (default: fill the cores)")
    add("-n", "--ranks", type=count, default=1, metavar="N", help="ranks for each case")
    add("--threads", type=count, metavar="N", help="threads for each rank")
    add("--slurm", action="store_true", help="write a Slurm array to submit, and run nothing")
    add("--fresh", action="store_true", help="set the earlier cases aside")
    add("--stale", action="store_true", help="also tabulate cases whose files have changed since")
    add("--between", nargs=2, metavar="T", help="the times to average (default: the second half)")
    add("--threshold", type=_share, default=LEVEL, metavar="R", help="reflectivity (default: 0.01)")
    add(
        "--tolerance",
        type=_share,
        default=TOLERANCE,
        metavar="S",
        help="of --find or --converge (default: 0.1)",
    )
    add("--case", action="store_true", help=argparse.SUPPRESS)
    in_order = parser.parse_known_args

    def anywhere(*given: Any) -> tuple[argparse.Namespace, list[str]]:
        """By itself, argparse takes no axis that follows an option."""
        arguments, rest = in_order(*given)
        axes = [word for word in rest if "=" in word and not word.startswith("-")]
        arguments.axes = [*arguments.axes, *axes]
        return arguments, [word for word in rest if word not in axes]

    vars(parser)["parse_known_args"] = anywhere


def _values(text: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    values = [""]
    depth = 0
    for letter in text:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and depth == 0:
            values.append("")
        else:
            values[-1] += letter
    return [value.strip() for value in values]


def _axes(words: list[str], settings: list[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for word in words:
        name, equals, text = (part.strip() for part in word.partition("="))
        if not (equals and name and all(values := _values(text))):
            raise InputError(
                f"An axis is a name and its values, with no space or gap, such as "
                f"intensity=2e14,5e14; not '{word}'."
            )
        if name in axes or name in map(_name, settings):
            raise InputError(f"{name} is given twice. Put all its values in one list.")
        axes[name] = values
    return axes


@contextmanager
def _holding(directory: Path) -> Iterator[None]:
    """Claim the directory, which must be a scan's or empty, against other scans."""
    durable.make_directory(directory)
    with durable.storage_errors("use", directory):
        names = [name for name in os.listdir(directory) if not name.startswith(".")]
        if names and "scan.json" not in names:
            raise StorageError(f"{directory} holds other files. Give the scan its own --output.")
        lock = open(directory / ".lock", "w")  # noqa: SIM115
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunError(f"Another scan is running in {directory}. Wait for it to end.") from None
        except OSError:  # no locks on this file system; each run still guards its own directory
            pass
        yield


def _prepare(cases: list[Case]) -> list[Case]:
    """Return those that are still to run, once they are written down."""
    due = [case for case in cases if not is_current(case.folder, case.request)]
    for case in due:
        write_record(case.folder, "case", case.request)
        with durable.storage_errors("write in", case.folder):
            (case.folder / "outcome.json").unlink(missing_ok=True)
    return due


def _run(due: list[Case], directory: Path, arguments: argparse.Namespace) -> int | None:
    """Returns the command's exit status if it cannot go on to the results."""
    if due and arguments.slurm:
        script = directory / "scan.sbatch"
        text = slurm_script(due, arguments.jobs, arguments.ranks, arguments.threads or 1)
        durable.write_bytes(script, os.fsencode(text))
        print(f"Submit them, with your site's options:  sbatch {shlex.quote(str(script))}")
        if arguments.find:
            print(f"Then repeat this command{_without_fresh(arguments)}, for the next round.")
        else:
            print(f"Then, for the table:  pyf3d scan {shlex.quote(str(directory))}")
        return 0
    if due and (stopped := run_here(due, arguments.jobs, arguments.ranks, arguments.threads)):
        print(f"Stopped. Repeat the command{_without_fresh(arguments)} to resume.", file=sys.stderr)
        return 128 + stopped
    return None


def _without_fresh(arguments: argparse.Namespace) -> str:
    return " without --fresh" if arguments.fresh else ""


def _tabulate(scan: Scan, directory: Path, results: "list[Result]") -> int:
    from pyf3d.study.scan.tabulation import Tabulation
    from pyf3d.study.scan.written import write_results

    found = Tabulation(scan, directory, results)
    print(f"\n{write_results(found)}")
    return 0 if found.is_whole else 1


def _results(scan: Scan, cases: list[Case], arguments: argparse.Namespace) -> "list[Result]":
    from pyf3d.study.scan.results import result_of

    return [result_of(case, scan.between, arguments.stale) for case in cases]


def _grid(scan: Scan, directory: Path, arguments: argparse.Namespace) -> int:
    scan.write(directory)
    cases = scan.cases(directory)
    due = _prepare(cases)
    print(f"{len(cases)} cases in {directory}; {len(cases) - len(due)} have finished.", flush=True)
    if (status := _run(due, directory, arguments)) is not None:
        return status
    return _tabulate(scan, directory, _results(scan, cases, arguments))


def _search(scan: Scan, directory: Path, arguments: argparse.Namespace) -> int:
    """A round's runs are written down before they start. The first is of any earlier ones."""
    from pyf3d.study.scan.rounds import with_earlier_runs, with_next_runs

    assert scan.search
    low, high = scan.axes[scan.search.parameter]
    print(
        f"Searching {scan.search.parameter} from {low} to {high} for a reflectivity of "
        f"{scan.level:g}, to {100 * scan.tolerance:g}%, in {directory}.",
        flush=True,
    )
    scan = with_earlier_runs(scan, None if arguments.fresh else Scan.read(directory))
    results: list[Result] = []
    while True:
        scan.write(directory)
        cases = scan.cases(directory)[len(results) :]
        due = _prepare(cases)
        if cases:
            done = len(results) + len(cases) - len(due)
            print(f"{done + len(due)} cases so far; {done} have finished.", flush=True)
        if (status := _run(due, directory, arguments)) is not None:
            return status
        results += _results(scan, cases, arguments)
        scan = with_next_runs(scan, results, arguments.runs or MOST_RUNS)
        if len(scan.cases(directory)) == len(results):
            return _tabulate(scan, directory, results)


def _one_case(folder: Path, ranks: int) -> int:
    if ranks > 1 and session.launched_size() == 1:
        return launch([*COMMAND, "--", str(folder)], ranks)
    from pyf3d.study.scan.running import run_case

    return run_case(folder)


def _refinements(text: str | None) -> list[Any]:
    names = _values(text) if text is not None else list(REFINEMENTS)
    for name in (name for name in names if name not in REFINEMENTS):
        raise InputError(f"There is no refinement '{name}'. {suggestion(name, REFINEMENTS)}")
    return [name for name in REFINEMENTS if name in names]


def _as_measured(scan: Scan, arguments: argparse.Namespace) -> Scan:
    """With the options for its results. A search keeps its own, which chose its runs, for any that
    is not given: argparse then leaves the default's very object."""
    between = times_between(arguments.between) if arguments.between else None
    level, tolerance = arguments.threshold, arguments.tolerance
    if scan.search:
        between = between or scan.between
        level = scan.level if level is LEVEL else level
        tolerance = scan.tolerance if tolerance is TOLERANCE else tolerance
    return replace(scan, between=between, level=level, tolerance=tolerance)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.find is None:
        if arguments.runs:
            raise InputError(
                "--runs limits a search, so give --find with it. A grid takes --seeds."
            )
    elif arguments.seeds:
        raise InputError("--find chooses its own seeds. Leave --seeds out; --runs limits them.")
    elif arguments.converge or arguments.refinements:
        raise InputError(
            "--find and --converge are two scans. Find the threshold first, and then give "
            "--converge and --set NAME=THRESHOLD, with another --output."
        )


def _new_scan(deck: Path, arguments: argparse.Namespace) -> Scan:
    from pyf3d.study.scan import checks

    _check_options(arguments)
    scan = Scan(
        deck=str(deck),
        working_directory=os.getcwd(),
        axes=_axes(arguments.axes, arguments.set),
        settings=sorted(arguments.set, key=_name),
        seeds=arguments.seeds or 1,
        converge=arguments.converge or arguments.refinements is not None,
        refined=_refinements(arguments.refinements),
    )
    scan = _as_measured(scan, arguments)
    cases = math.prod(map(len, scan.axes.values())) * scan.seeds * len(scan.refinements)
    if arguments.find:
        cases = cases // 2 * (arguments.runs or MOST_RUNS)
    if cases > MOST_CASES:
        count = f"may come to {cases:,}" if arguments.find else f"is {cases:,}"
        raise InputError(f"That {count} cases, over the limit of {MOST_CASES:,}. Split it.")
    defaults = checks.check_deck(scan)
    if arguments.find is not None:
        return checks.as_search(scan, arguments.find.lower(), defaults)
    if "dimension" in scan.refinements and (factor := checks.cost_of_3d(scan)) > 1:
        print(f"A case in 3D has {factor:,.0f} times the zones. --refinements can leave it out.")
    return scan


def _name(setting: str) -> str:
    return setting.partition("=")[0].strip()


def main(arguments: argparse.Namespace) -> int:
    deck = absolute(arguments.deck)
    if arguments.case:
        return _one_case(deck, arguments.ranks)
    if session.launched_size() > 1:
        raise InputError("pyf3d scan starts its own ranks. Leave mpirun or srun out, and use -n.")

    if deck.is_dir():
        if (earlier := Scan.read(deck)) is None:
            raise InputError(f"{deck} is neither a deck nor the directory of a scan.")
        running: tuple[str, ...] = ("axes", "seeds", "set", "converge", "output", "slurm", "fresh")
        running += ("find", "runs", "refinements")
        if any(getattr(arguments, name) for name in running):
            raise InputError("A scan's directory is only tabulated. To run cases, give the deck.")
        scan = _as_measured(earlier, arguments)
        return _tabulate(scan, deck, _results(scan, scan.cases(deck), arguments))
    scan = _new_scan(deck, arguments)
    place = arguments.output or Path(scan.working_directory, "scans", deck.stem)
    directory = Path(scan.working_directory, os.path.expanduser(place)).resolve()
    with _holding(directory):
        if arguments.fresh and (directory / "cases").exists():
            durable.move(directory / "cases", RunDirectory(directory).next_aside() / "cases")
        return (_search if scan.search else _grid)(scan, directory, arguments)

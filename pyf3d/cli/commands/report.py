"""Write the report of a run or of a scan: one HTML page of its inputs, results and warnings.

The page has no scripts, and loads nothing else. A run's page has the warnings,
the power balance, the histories, the measurements, a slice of the latest dump
of up to 24 fields, how near the deck is to where the model ends, and the
inputs. A part that was not recorded, or is damaged, is replaced by the reason.

A scan's page uses the --threshold, --tolerance and --between with which the
scan last ran. Its links to the cases are relative, so the directory may be
moved.
"""

import argparse

from msgspec.structs import replace

from pyf3d.analysis.run import open_run
from pyf3d.cli.measuring import add_options
from pyf3d.errors import InputError
from pyf3d.files import absolute
from pyf3d.study.scan.cases import Scan, times_between

_OF_MEASURED = ("process", "resolution", "time_resolution", "start", "incident_power")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="RUN", help="the directory of a run, or of a scan")
    add("-o", "--output", metavar="FILE", help="by default, RUN/report.html")
    add_options(parser, "between", "measured", *_OF_MEASURED)
    add("--cases", action="store_true", help="of a scan: also write each case's own report")
    add("--stale", action="store_true", help="of a scan: also show cases whose files have changed")


def main(arguments: argparse.Namespace) -> None:
    directory = absolute(arguments.directory)
    options = {name: getattr(arguments, name) for name in _OF_MEASURED}
    if scan := Scan.read(directory):
        from pyf3d.study.scan.page import write_report

        if arguments.measured or any(options.values()):
            raise InputError(f"{directory} is a scan. Set a measurement beside one of its runs.")
        if arguments.between:
            scan = replace(scan, between=times_between(arguments.between))
        print(write_report(scan, directory, arguments.output, arguments.stale, arguments.cases))
        return
    run = open_run(arguments.directory)
    if arguments.cases or arguments.stale:
        raise InputError(f"--cases and --stale are for a scan, and {directory} is one run.")
    measured = arguments.measured or ()
    print(run.report(arguments.output, between=arguments.between, measured=measured, **options))

"""Export a run's table as CSV, or its fields for ParaView and VisIt.

A CSV file is UTF-8, with units in the headings and numbers in full. NaN is an
empty cell, and text that a spreadsheet would run as a formula gets a leading
apostrophe. It has at most 20 million rows. An existing file is replaced only
if its lines end in CRLF and pyf3d could export each of its columns from the
run, so one to which you have added a column is kept.

For each series of snapshots, `fields` writes SERIES.xmf and SERIES.h5, which
must stay together. They are an XDMF 2 time series on a rectilinear grid, with
values on the cells in the deck's units. A complex field becomes NAME_real and
NAME_imag. Fields on a face are exported only if they are named. The values are
copied, so the export takes as much disk as the uncompressed dumps. The tests
read it with VTK's XDMF reader, which ParaView uses. It has not been tried in
VisIt.
"""

import argparse

from pyf3d.analysis.run import open_run
from pyf3d.cli.measuring import add_options, default_name, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="RUN", help="the run's directory")
    add(
        "what",
        metavar="WHAT",
        help="fields, for ParaView and VisIt; or as CSV: history, balance, settings, fabs, "
        "spectrum, nbi, transmitted, speckle, a dumped field, or a column of the history",
    )
    add("-o", "--output", metavar="PATH", help="a .csv file; for fields, a folder")
    add("--fields", nargs="+", metavar="NAME", help="fields: only these")
    add_options(parser)


def main(arguments: argparse.Namespace) -> None:
    run = open_run(arguments.directory)
    options = given_options(arguments)
    options |= {"fields": arguments.fields} if arguments.fields else {}
    suffix = "" if arguments.what.lower() == "fields" else ".csv"
    path = arguments.output or default_name(run.directory, arguments, suffix)
    print(*run.export(arguments.what, path, **options), sep="\n")

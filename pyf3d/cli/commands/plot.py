"""Draw one figure of a run, or a movie of a field.

Without -o, the file goes in the current folder, named after the run and the
plot. A volume is cut through the middle of y unless --at says otherwise, and a
light amplitude is drawn as intensity. The scale is logarithmic by default if a
field's mean grows twentyfold along z. A movie has one colour scale and at most
200 evenly spaced frames; an .mp4 needs ffmpeg.

An earlier figure or movie of pyf3d's, which is known by a mark in its
metadata, is replaced. Any other file is refused.
"""

import argparse
from pathlib import Path

from pyf3d.analysis.run import open_run
from pyf3d.cli.measuring import add_options, default_name, given_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="RUN", help="the run's directory")
    add(
        "what",
        metavar="WHAT",
        nargs="?",
        default="history",
        help="history (the default), fabs, nbi, transmitted, speckle, a dumped field, or a column "
        "of the history",
    )
    add("-o", "--output", metavar="FILE", help="a .png, .pdf or .svg; or for a movie .gif or .mp4")
    add("--movie", action="store_true", help="every dump of the field in turn")
    add(
        "--log",
        action=argparse.BooleanOptionalAction,
        help="use a logarithmic scale, as a field that grows by decades along z does by default",
    )
    add_options(parser)


def main(arguments: argparse.Namespace) -> None:
    from pyf3d.analysis.present.plots import MOVIES

    run = open_run(arguments.directory)
    options = given_options(arguments)
    suffix = ".gif" if arguments.movie else ".png"
    path = arguments.output or default_name(run.directory, arguments, suffix)
    if arguments.movie or Path(path).suffix.lower() in MOVIES:
        run.movie(arguments.what, path, log=arguments.log, **options)
    else:
        run.plot(arguments.what, path, log=arguments.log, **options)
    print(path)

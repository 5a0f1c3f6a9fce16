"""The `pyf3d` command.

Each subcommand is a module of commands/, named after it ("io-tune" is io_tune.py), but several
share live.py. `add_arguments(parser)` declares its options, and `main(arguments)` returns the exit
status, or None for success. What follows the first paragraph of its docstring ends its `--help`.
Only the module of the subcommand that is given is imported.
"""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from pyf3d.errors import Error, InputError, suggestion
from pyf3d.parallel.job import endings, reports, session
from pyf3d.version import __version__

_SUMMARIES = {
    "bench": "Time the kernels and whole steps on this machine, and find how best to use its "
    "cores.",
    "check": "Survey a deck without taking a step: gains, zones, cost, and where the model may "
    "fail.",
    "checkpoint": "Have a live job write a checkpoint now, and go on.",
    "checkpoints": "List or verify a run's checkpoints, or rescue the newest one from the nodes' "
    "caches.",
    "export": "Export a run's table as CSV, or its fields for ParaView and VisIt.",
    "io-tune": "Measure the ways of writing dumps in a directory, and write a profile of the best.",
    "new": "Copy a shipped deck, and the small inputs that it needs, to start from.",
    "pause": "Pause a live job. Its ranks sleep until it is resumed.",
    "place": "Find where to put a job's ranks on a machine, and write the launcher's rank file.",
    "plan": "Predict a job's layout, memory, messages, checkpoint and time, without building it.",
    "plot": "Draw one figure of a run, or a movie of a field.",
    "report": "Write the report of a run or of a scan: one HTML page of its inputs, results and "
    "warnings.",
    "resume": "Let a paused job go on.",
    "run": "Run a deck, on one rank or on several.",
    "scan": "Run a deck over values of its parameters, for its reflectivity or its threshold.",
    "set": "Change settings of a live job: all of them at one step, or none.",
    "status": "Say where a live job stands. The exit status is 1 if it is not alive.",
    "stop": "Have a live job write a checkpoint and end.",
}
_LIVE = ("checkpoint", "pause", "resume", "status", "stop")


def _module(command: str) -> ModuleType:
    name = "live" if command in _LIVE else command.replace("-", "_")
    return import_module(f"pyf3d.cli.commands.{name}")


def _details(command: str) -> str:
    return (_module(command).__doc__ or "").partition("\n\n")[2]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


@contextmanager
def _untranslated() -> Iterator[None]:
    """Otherwise argparse searches the disk for a translation of each phrase, on every rank."""
    language = os.environ.get("LANGUAGE")
    os.environ["LANGUAGE"] = "C"
    try:
        yield
    finally:
        del os.environ["LANGUAGE"]
        os.environ.update({} if language is None else {"LANGUAGE": language})


def _parse(words: list[str]) -> argparse.Namespace | None:
    parser = _Parser(
        prog="pyf3d", description="Laser propagation and backscatter in plasma.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"pyf3d {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    first = words[0] if words else "-"
    if first not in _SUMMARIES and not first.startswith("-"):
        hint = f"Did you mean `pyf3d run {first}`?" if first.endswith(".py") else None
        raise InputError(f"pyf3d has no command '{first}'. {hint or suggestion(first, _SUMMARIES)}")
    given = next((word for word in words if not word.startswith("-")), None)
    for name in [first] if first in _SUMMARIES else _SUMMARIES:
        summary = _SUMMARIES[name]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(command=name)
        if name == given:
            _module(name).add_arguments(command)
            command.epilog = _details(name)
            command.formatter_class = argparse.RawDescriptionHelpFormatter
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        flag = unknown[0].partition("=")[0]
        flags = command._option_string_actions if first == given else ["--version", "--help"]
        hint = suggestion(flag, flags) if flag.startswith("-") else f"See `pyf3d {first} --help`."
        raise InputError(f"Unknown argument '{unknown[0]}'. {hint}")
    if not hasattr(arguments, "command"):
        parser.print_help()
        return None
    return arguments


def main(words: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = None
    if session.is_script():
        reports.outlive_output()
    try:
        with _untranslated():
            arguments = _parse(list(sys.argv[1:] if words is None else words))
        status = (_module(arguments.command).main(arguments) or 0) if arguments else 0
    except (Error, KeyboardInterrupt) as error:
        status = endings.fail(error)
        return status if arguments else 2
    if arguments and arguments.command == "run":  # its results are in its directory
        return status
    print(end="", flush=True)  # so that `lost_output` knows of all that was printed
    return status or int(bool(reports.lost_output))

"""How failures and warnings read on the terminal."""

import io
import os
import sys
import warnings
from contextlib import suppress
from types import FrameType
from typing import Any

from pyf3d.errors import Error, ModelWarning

_PACKAGE = os.path.abspath(os.path.join(__file__, "..", "..", "..")) + os.sep
_DECK_LINE = "\n  in "
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

lost_output: list[str] = []  # why, once some could not be written and a reader will miss it


def is_installed(filename: str) -> bool:
    """Whether this is a file of Python, of pyf3d or of an installed package, and not the user's."""
    return filename.startswith((_PACKAGE, _STANDARD_LIBRARY, "<frozen")) or any(
        f"{os.sep}{folder}{os.sep}" in filename for folder in ("site-packages", "dist-packages")
    )


def is_users(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    is_command = os.path.basename(filename) == "pyf3d"
    return not (is_installed(filename) or is_command or filename == "<string>")


def users_frames() -> list[FrameType]:
    """The frames of the user's code on this stack, the innermost first."""
    frames = []
    frame = sys._getframe().f_back
    while frame:
        if is_users(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _at(frame: FrameType, line: int) -> str:
    return f" at {os.path.basename(frame.f_code.co_filename)}, line {line}"


def user_line(frame: FrameType | None) -> str:
    """The user's innermost line on this stack, as " at deck.py, line 7", or nothing."""
    while frame is not None and not is_users(frame):
        frame = frame.f_back
    return _at(frame, frame.f_lineno) if frame else ""


def _users_lines(error: BaseException) -> list[tuple[FrameType, int]]:
    """The user's frames and lines in the error's traceback, the innermost last."""
    from traceback import walk_tb

    return [(frame, line) for frame, line in walk_tb(error.__traceback__) if is_users(frame)]


def line_of(error: BaseException) -> str:
    """The user's innermost line in the error's traceback, as `user_line` words it."""
    lines = _users_lines(error)
    return _at(*lines[-1]) if lines else ""


def in_mid_call(frame: FrameType) -> str:
    return f"waiting for the others in the middle of the call{user_line(frame)}"


def name_ranks(ranks: list[int]) -> str:
    """For example "rank 0", or "ranks 1-3, 7". The ranks are in rising order."""
    present = set(ranks)
    firsts = [rank for rank in ranks if rank - 1 not in present]
    lasts = [rank for rank in ranks if rank + 1 not in present]
    spans = [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
    if len(spans) > 8:
        spans[7:] = [f"... ({len(ranks)} in all)"]
    return f"{'ranks' if len(ranks) > 1 else 'rank'} {', '.join(spans)}"


def disagreement(doings: list[str]) -> str:
    """The message for ranks that wait for each other in vain, given what each is doing."""
    ranks: dict[str, list[int]] = {}
    for rank, doing in enumerate(doings):
        ranks.setdefault(doing, []).append(rank)
    lines = [f"  {name_ranks(ranks[doing])}: {doing}" for doing in list(ranks)[:8]]
    return "\n".join(
        [
            "Only some of the ranks made a collective call, so the job cannot go on.",
            *lines,
            "Every rank must make the same collective calls in the same order: move the call out "
            "of any `if sim.rank == 0:`, and let no rank exit before the others are done with it.",
        ]
    )


def failures(texts: list[str]) -> str:
    """The message for a call that has failed on only some ranks, given each one's failure or ""."""
    first = next(filter(None, texts))
    ranks = [rank for rank, text in enumerate(texts) if gist(text) == gist(first)]
    return f"Only some of the ranks have failed. On {name_ranks(ranks)} of {len(texts)}:\n{first}"


def describe(error: BaseException) -> str:
    """A few lines for one of our errors, an exit or an interrupt; a traceback for anything else."""
    import linecache
    import traceback

    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    trace, lines = error.__traceback__, _users_lines(error)
    if isinstance(error, SystemExit):
        text = f"The deck called sys.exit({error.code!r})."
    elif isinstance(error, Error) and not os.environ.get("PYF3D_TRACEBACK"):
        text = f"{type(error).__name__}: {error}"
    else:
        while trace and (lines or isinstance(error, SyntaxError)) and not is_users(trace.tb_frame):
            trace = trace.tb_next
        return "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    for frame, line in lines[-1:]:
        filename = frame.f_code.co_filename
        text += f"{_DECK_LINE}{filename}, line {line}: {linecache.getline(filename, line).strip()}"
    return text


def gist(description: str) -> str:
    """A description without the deck's line, which may differ between ranks with the same error."""
    return description.partition(_DECK_LINE)[0]


def say(text: str) -> None:
    """Write to the terminal in one piece, after whatever the deck has printed."""
    for stream, piece in ((sys.stdout, ""), (sys.stderr, text + "\n")):
        try:
            stream.write(piece)
            stream.flush()
        except (OSError, ValueError, AttributeError):
            continue  # a closed stream must not keep the job from ending


def _drop_what_fails(file: Any) -> None:
    def write(data: bytes) -> int | None:
        try:
            return io.FileIO.write(file, data)
        except OSError as error:
            if not isinstance(error, BrokenPipeError) and not lost_output:
                lost_output.append(error.strerror or "")
                with suppress(OSError):
                    os.write(2, f"pyf3d: Some output is lost: {error.strerror}.\n".encode())
            return len(data)

    file.write = write


def outlive_output() -> None:
    """From now on, a closed pipe or a full disk costs only what is printed, whoever prints it."""
    for stream in (sys.stdout, sys.stderr):
        buffer = getattr(stream, "buffer", None)
        if isinstance(file := getattr(buffer, "raw", buffer), io.FileIO):
            _drop_what_fails(file)


def print_warnings_plainly() -> None:
    """A ModelWarning is about the user's plasma, not about a line of our source."""
    usual = warnings.formatwarning

    def plainly(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        line: str | None = None,
    ) -> str:
        if issubclass(category, ModelWarning):
            return f"Warning: {message}\n"
        return usual(message, category, filename, lineno, line)

    warnings.formatwarning = plainly

"""Predict a job's layout, memory, messages, checkpoint and time, without building it.

Whatever the deck itself does before its simulation's first use still happens.
The step, the waves and the layout follow the run's own rules, on a plasma with
every plane but few zones across. On planes of over 256 x 256 zones, a beam
from a file or a function is taken as smooth. By default a node has 64 ranks,
divided by the threads.

The memory is the arrays of the busiest rank, and fixed sums for Python and its
libraries, which were measured on Linux with the MPICH wheel. It leaves out
averaged snapshots, the deck's own arrays, checkpoints cached in memory, and
the second copy that balancing takes. The checkpoint leaves out edited plasma
fields and averages.

The messages are those of diffraction, light entering the next slab, halos and
Landau damping. They leave out conduction, the small global sums, and the
transform of one plane a step that finds the backscatter in the lens.

The time is scaled from a trial of about 2^18 zones with the same physics, on
one core of this machine, and leaves output out. Planes larger than the cache,
split planes and a full node are slower. GPUs are not predicted.

A mixing deck's messages are those of the derivatives, the filter and the
pressure. Unless it fixes dt, its step and its number of steps are unknown, and
null in the JSON. Its memory is 15% to 21% above the peak that
benchmarks/memory.py measures on 128^3 zones.
"""

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from pyf3d import placement
from pyf3d.cli import prediction
from pyf3d.cli.arguments import check_alone
from pyf3d.io.versions import stamp
from pyf3d.wording import bytes_in_words, seconds_in_words, shape_in_words

if TYPE_CHECKING:
    from pyf3d.study.capture import Captured
    from pyf3d.study.outlook import Outlook


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "deck", metavar="DECK", help="the Python file; it is run up to its simulation's first use"
    )
    prediction.add_job_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, in bytes and seconds")


def _facts(found: "Outlook", captured: "Captured", arguments: argparse.Namespace) -> dict[str, Any]:
    job = found.job
    forecast = found.forecast
    nodes = math.ceil(job.ranks / job.ranks_per_node)
    machine = placement.Hierarchy((nodes,), job.ranks_per_node, **prediction.speeds(arguments))
    given = captured.simulation._options.placement
    places = given if given and len(given) == job.ranks else range(job.ranks)
    messages = placement.Mapping(machine, places).predict(forecast.pattern)
    phases = [
        {
            "name": p.name,
            "among": p.among,
            "bytes": p.message_bytes,
            "repeats": p.repeats,
            "time": t,
        }
        for p, t in zip(forecast.pattern.phases, messages.phases, strict=True)
    ]
    steps = captured.steps
    if captured.until is not None and forecast.dt:
        steps = math.ceil(captured.until / forecast.dt - 1e-6)
    return {
        **stamp("plan"),
        "predicted": True,
        "zones": forecast.zones,
        "ranks": job.ranks,
        "threads": job.threads,
        "ranks_per_node": job.ranks_per_node,
        "layout": forecast.pattern.layout,
        "share": forecast.share,
        "dt": forecast.dt,
        "choices": forecast.choices,
        "memory_per_rank": found.peak,
        "memory": found.memory,
        "gpu_memory": forecast.device_memory,
        "checkpoint": forecast.checkpoint,
        "messages": phases,
        "work_time": forecast.work,
        "message_time": messages.time,
        "step_time": forecast.work and forecast.work + messages.time,
        "steps": steps,
        "notes": forecast.notes,
    }


def _text(facts: dict[str, Any], time_unit: str, arguments: argparse.Namespace) -> str:
    peak = facts["memory_per_rank"]
    per_node = facts["ranks_per_node"]
    choices = ", ".join(f"{name}: {value}" for name, value in facts["choices"].items())
    dt = f"{facts['dt']:.3g} {time_unit}".strip() if facts["dt"] else "automatic"
    box = shape_in_words(facts["share"])
    whole_node = bytes_in_words(peak * per_node)
    rows = [
        ("Grid", f"{shape_in_words(facts['zones'])} = {math.prod(facts['zones']):.3g} zones"),
        ("Job", f"{facts['ranks']} rank(s) of {facts['threads']} thread(s), {per_node} on a node"),
        ("Layout", f"{facts['layout']}, with {box} zones on the busiest rank"),
        ("Step", f"{dt}; {choices}"),
        ("Memory per rank", f"{bytes_in_words(peak)} at its peak, and up to {whole_node} a node"),
    ]
    parts = sorted(facts["memory"].items(), key=lambda pair: -pair[1])
    rows += [
        ("", f"{bytes_in_words(part):>9}  {name}") for name, part in parts if part > peak / 200
    ]
    if facts["gpu_memory"]:
        rows.append(("Memory per GPU", bytes_in_words(facts["gpu_memory"])))
    rows.append(("Checkpoint", bytes_in_words(facts["checkpoint"])))
    rows.append(("Messages", "size, times a step, and time" if facts["messages"] else "none"))
    for each in facts["messages"]:
        kind = each["among"] if each["among"][0] in "+-" else "all-to-all"
        figures = f"{bytes_in_words(each['bytes']):>9} {each['repeats']:>7.3g}"
        rows.append(("", f"{figures} {seconds_in_words(each['time']):>9}  {each['name']} ({kind})"))
    notes = list(facts["notes"])
    if step := facts["step_time"]:
        work, messages = (seconds_in_words(facts[key]) for key in ("work_time", "message_time"))
        parts_of_step = f"{work} of work, {messages} of messages"
        rows.append(("Time per step", f"{seconds_in_words(step)}: {parts_of_step}"))
        if steps := facts["steps"]:
            rows.append(("Time to run", f"{seconds_in_words(step * steps)}: {steps:,} steps"))
        notes.append(
            "The work is scaled from a small trial on one core here. Large planes, split planes "
            "and a full node are slower."
        )
    if facts["messages"]:
        notes.append(
            f"Messages assume {arguments.bandwidth:g} GB/s a node and {arguments.latency:g} us "
            "each, and free switches. `pyf3d place` models a real network."
        )
    table = [f"{name:<17}{value}" for name, value in rows]
    return "\n".join(["Predictions, not measurements of this run:", "", *table, "", *notes]).strip()


def main(arguments: argparse.Namespace) -> int:
    from pyf3d.study.capture import capture
    from pyf3d.study.outlook import outlook

    check_alone("plan")
    captured = capture(arguments.deck, arguments.set)
    per_node = arguments.ranks_per_node
    found = outlook(captured, arguments.ranks, arguments.layout, arguments.threads, per_node)
    facts = _facts(found, captured, arguments)
    unit = found.forecast.time_unit
    print(json.dumps(facts, indent=1) if arguments.json else _text(facts, unit, arguments))
    return 0

"""How the classical SBS step speeds up with ranks and threads, and how to divide a node.

Each split is a job of its own, started by `pyf3d run`. It takes turns with a run on one core, and
sleeps meanwhile. Threads are not pinned unless the environment pins them.
"""

from pyf3d.bench.job import OneCore
from pyf3d.bench.table import Row, Table
from pyf3d.bench.trial import Trial, Zones
from pyf3d.errors import RunError
from pyf3d.wording import shape_in_words

CLOSE = 1.03  # splits within this factor are as fast as each other
POOR = 0.7  # an efficiency below this is remarked on

Split = tuple[int, int]  # ranks, and threads in each


def pure_splits(cores: int) -> list[Split]:
    """Ranks alone and threads alone, on 2, 4, 8, ... cores and on all."""
    counts = sorted({1 << power for power in range(1, cores.bit_length())} | {cores})
    return [(count, 1) for count in counts] + [(1, count) for count in counts]


def hybrid_splits(cores: int) -> list[Split]:
    return [(ranks, cores // ranks) for ranks in range(1, cores + 1) if cores % ranks == 0]


def recommendation(hybrid: list[Row]) -> str:
    """Of the splits that are about the fastest, the one with the fewest ranks."""
    fastest = max(row["speed_up"] for row in hybrid)
    close = [row for row in hybrid if CLOSE * row["speed_up"] >= fastest]
    best = min(close, key=lambda row: row["ranks"])
    ranks, threads = best["ranks"], best["threads"]
    words = (
        f"Recommended on {ranks * threads} cores: pyf3d run deck.py -n {ranks} --threads "
        f"{threads}, which is {best['speed_up']:.2f} times as fast as one core."
    )
    if len(close) > 1:
        words += f" Of the splits within {CLOSE - 1:.0%} of the best, it has the fewest ranks."
    if best["efficiency"] < POOR:
        words += (
            f" That is only {best['efficiency']:.0%} of the ideal: the cores may be busy, be "
            "hardware threads of each other, or have run out of memory bandwidth."
        )
    return words


def _compare(table: Table, one: OneCore, kind: str, zones: Zones, split: Split) -> Row | None:
    ranks, threads = split
    try:
        times = one.against(zones, ranks, threads)
    except RunError as error:
        table.notes.append(f"No {kind} scaling on {ranks} x {threads} cores. {error}")
        return None
    speed_up = times["one_core_ns"] / times["ns"]
    return {
        "scaling": kind,
        "ranks": ranks,
        "threads": threads,
        "zones": list(zones),
        **times,
        "speed_up": speed_up,
        "efficiency": speed_up / (ranks * threads),
    }


def scaling(trial: Trial) -> Table:
    table = Table("Scaling of the classical SBS step, by wall time")
    if trial.cores == 1:
        table.notes.append("Scaling needs two cores or more.")
        return table
    whole, share = trial.sizes.standard, trial.sizes.shorter(2)
    table.notes.append(
        f"Strong and hybrid scaling divide {shape_in_words(whole)} zones. Weak scaling gives each "
        f"core {shape_in_words(share)}, in a longer box. A speed-up is in zones a second, over one "
        "core's."
    )
    pure, mixed = pure_splits(trial.cores), hybrid_splits(trial.cores)
    one = OneCore(trial, whole)
    fixed = {s: _compare(table, one, "strong", whole, s) for s in dict.fromkeys(pure + mixed)}
    one, (nx, ny, nz) = OneCore(trial, share), share
    weak = [_compare(table, one, "weak", (nx, ny, nz * r * t), (r, t)) for r, t in pure]
    hybrid = [row | {"scaling": "hybrid"} for split in mixed if (row := fixed[split])]
    table.rows = [row for row in (*(fixed[split] for split in pure), *weak, *hybrid) if row]
    if hybrid:
        table.notes.append(recommendation(hybrid))
    return table

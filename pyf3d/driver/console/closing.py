"""What a run says as it finishes or stops."""

from pyf3d.driver.console import timing
from pyf3d.driver.deck.launch_options import launch_options
from pyf3d.driver.live_run import LiveRun
from pyf3d.driver.restart.resume_point import ResumePoint


def summary_lines(run: LiveRun) -> list[str]:
    """Not collective. Only rank 0 has any."""
    if run.world.rank:
        return []
    times = [change.time for change in run.changes.made]
    return run.solver.summary(run.history.dataset().assign_attrs(changed_at=times))


def timing_lines(run: LiveRun) -> list[str]:
    """Collective. The table that `--timing` asks for."""
    if not launch_options().timing:
        return []
    return [str(timing.collect(run.world, run.stopwatch, run.solver))]


def how_to_resume(start: ResumePoint, restart: str) -> str:
    """A command that says where to start would start there again, so it needs a change."""
    is_branch = start.identity["branched_from"] == start.branched_from
    changes = ["without --fresh"] if launch_options().fresh else []
    if restart == "fresh" or not (restart == "auto" or is_branch):
        changes.append('with restart="auto"')
    return " ".join(filter(None, ["repeat the command", " and ".join(changes), "to resume"]))

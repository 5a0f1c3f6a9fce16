"""The loop, schedules, callbacks and the state registry. Knows no physics.

All that the driver sees of a physics package is a `Problem` and a `Solver` (package.py). Every rank
runs the same deck, so every rank has each of these objects:

- `Driver` (simulation.py) is the deck's `sim`. It checks each call, and makes the other parts when
  they are first needed.
- `Setup` builds solvers. It writes nothing.
- `DeckRecord` is what the run records of its deck, and compares the deck with its checkpoint.
- `ResumePoint` reads the directory, and chooses the checkpoint to start from, if any.
- `LiveRun` holds the solver, the history, the `ChangeLog` and `sim.user`.
- `Past` records what the deck's pulses, callbacks and edits have done, and holds a resumed deck to
  that.
- `Loop` takes the steps. It is made at the first `run` or `step`.
- `Agenda` runs dumps and callbacks when they are due.
- `Output` holds the directory's lock, and saves the status and the history.
- `StopConditions` has the ranks agree on signals, the halt file and the job's deadline.
- `Checkpointer`, `RequestServer` and `Balancer` are the hooks, in the order in which the loop calls
  them.
- `LifeCycle` says what the run may still do, and what `close` must write.

A step. The loop calls the solver for a chunk of steps, which ends when something is due, or after
about 0.15 s. Where the chunks end never changes a result. Each turn of the loop is:

    each hook's before_chunk()    gives the step, time or wall time by which the chunk must end
    Solver.advance                returns rows for the history
    StopConditions.agree          one message gives every rank the same News
    Agenda.act                    dumps and callbacks
    each hook's after_chunk()     a checkpoint, clients' requests, and balancing

A set. Every set goes through `LiveRun.set`, which calls `Solver.change` and logs the step. A
client's set arrives as a file, which the `Mailbox` thread on rank 0 finds, and the `RequestServer`
serves. It is in steering.json before the client is answered, so a run that resumes from an earlier
checkpoint makes it again at the same step.

A checkpoint. All output up to its step is made durable first. The checkpoint holds the solver's
stored arrays, the history, and a `SavedState` for the rest (io/run-format.md).

A resume. The deck runs again from the top. Until it reaches the checkpoint's step, `Replay` stands
in for the solver's clock, and the `ChangeLog` says which sets and edits to skip. `DeckRecord`
compares the settings before the replay begins. `Past` compares the rest as the deck comes to it, on
the one rank that has read the deck, and gives its verdict on all ranks after each replayed call.

A study. `pyf3d check`, `plan`, `place` and `scan` run a deck under a `Study` (deck/study.py), which
the driver tells whenever a simulation is made, used or started. The first three stop the deck at
its first use of one. `scan` gives each simulation its case's directory, seed and diagnostics.
"""

"""Checkpoint storage: files, checksums, commits, retention, the node-local cache and recovery.

It knows no physics and no schedule. A checkpoint is some arrays (each of them a `Stored`)
and a dict of plain data that is the same on every rank. Every call below is collective, and raises
the same Error on every rank. The caller holds the directory's lock::

    store = Store(world, directory, lock.verify)   # touches nothing; owns directory/checkpoints

    saved = store.choose()                 # the newest good one; None if there are none at all
    saved = store.choose("step000000120")  # or by name; or a path to another run or its checkpoint
    saved.name, saved.step, saved.time, saved.state
    saved.arrays                           # the names of the arrays that it holds
    saved.level                            # "cached" or "durable"
    saved.foreign                          # whether it is another directory's: a branch
    saved.notes                            # lines to show: what was damaged, rebuilt or passed over

    store.load(saved, arrays)              # any layout; leaves alone arrays that it does not hold
    store.continue_from(saved, aside)      # once the resume is accepted, and after `load`

    store.configure(Policy(keep=2), filesystem)   # before long work: checks the cache
    name = store.write(step, time, state, arrays)             # cached, if the policy has a cache
    name = store.write(step, time, state, arrays, durable=True)   # at the end of a run, or a halt
    store.wait()                           # for the flush that is under way, if any
    store.scavenge()                       # makes durable what a dead job left in the cache
    store.close()                          # makes the newest one durable, and empties the cache

`choose` checks every byte, rebuilds what it can in the cache, and changes nothing in the run's
directory. It raises StorageError if checkpoints exist and none loads, or if the named one does not.

`continue_from` moves every checkpoint later than `saved` to `aside/checkpoints` (making that only
if there is one, and returning their names), notes the damaged ones, and removes half-written ones.
With a foreign `saved`, or None for a fresh start, it moves them all. Call it before moving other
output, so that no crash can leave a checkpoint without the output that precedes it.

`write` leaves out arrays whose `needed()` is false, and raises RunError rather than store a NaN.
Two checkpoints of one step get different names. A durable write empties the cache. `growing` is a
further array, all on rank 0, whose rows never change: once it is large, only its new rows are
written. `load` treats it as any other.

Modules: `policy` (Policy), `store` (Store), `recovery` (Saved), and `catalogue`, whose
`Catalogue(directory).listed()` names the checkpoints without MPI. Import from those: this file
loads nothing. The format is specified in io/checkpoint-format.md.
"""

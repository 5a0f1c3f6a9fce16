"""MPI ranks that a notebook starts and commands, through ipyparallel."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NoReturn, Self

from pyf3d import units
from pyf3d.description import checked_keywords, no_attribute
from pyf3d.errors import InputError
from pyf3d.steering import needs_extra
from pyf3d.steering.dispatcher import Dispatcher
from pyf3d.steering.ranks import LOOPBACK, Ranks

if TYPE_CHECKING:
    from pyf3d.driver.simulation import Driver
    from pyf3d.steering.remote import RemoteSimulation


class Cluster:
    """Starts MPI ranks for a notebook. They end with `close`, or with the kernel. Not collective.

    ranks: how many.
    launcher: the command that starts them, such as "srun --partition=debug --time=30"; "-n ranks"
        is added to it. The nodes must see the working directory. By default the ranks run here.
    address: this machine's name or address as the nodes reach it. ipyparallel listens there, with
        encryption and a key that only you can read. By default it listens on loopback only.
    timeout: how long the ranks may take to start, queueing included, in s or with a unit.

    Functions go to the ranks by cloudpickle, with the notebook's variables that they use. An
    exception on any rank is raised in the cell, with the rank and its traceback, and the cluster
    can go on. From a run in the background it is printed, and the next call raises it. If the other
    ranks wait in MPI for the failed one, the error comes after 3 s, and the cluster must be closed.
    If a rank is killed, the call raises within 30 s.

    When the kernel ends, the ranks get SIGTERM, and are gone within 6 s. On one machine, a run that
    is stepping spends that time on a checkpoint.

    For example, ``sim = Cluster(4).simulation(pf.Simulation(...))`` and then ``sim.run(20)``.
    """

    @checked_keywords
    def __init__(
        self,
        ranks: int,
        *,
        launcher: str | None = None,
        address: str = LOOPBACK,
        timeout: float | str = 600,
    ) -> None:
        size = units.whole(ranks, "Cluster: ranks")
        seconds = units.positive(timeout, "s", "Cluster: timeout")
        if not (find_spec("ipyparallel") and find_spec("cloudpickle")):
            needs_extra("pf.Cluster")
        self._ranks = Ranks(size, launcher, address, seconds)
        self._dispatcher = Dispatcher(self._ranks)

    @checked_keywords
    def simulation(self, simulation: "Driver") -> "RemoteSimulation":
        """Put a Simulation that has taken no step on the ranks. The result takes the same calls."""
        from pyf3d.steering.remote import RemoteSimulation

        return RemoteSimulation._of(self._dispatcher, simulation)

    def apply(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> list[Any]:
        """Call the function on every rank, and return what each gives, in rank order.

        For example, ``cluster.apply(socket.gethostname)``.
        """
        if not callable(function):
            raise InputError(f"apply takes a function, not {function!r}.")
        return self._dispatcher.call(partial(function, *args, **keywords), from_all=True)

    def close(self) -> None:
        """Close the simulations, which writes their final checkpoints, and end the ranks."""
        from pyf3d.steering.remote import close_all

        self._dispatcher.close(close_all)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        ended = "" if self._ranks.alive else ", ended"
        return f"<pyf3d cluster of {self._ranks.size} ranks{ended}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            no_attribute(self, name)

"""Starts MPI jobs without the cost of their imports, for a test that needs a thousand of them.

A server imports all that a deck needs, but does not start MPI. For each job it forks a launcher,
which forks the ranks and answers their PMI-1 requests, as MPICH's gforker would. They are real
processes on the real MPI, and only the imports are saved.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import time
import types
from contextlib import suppress

_GRACE = 0.005  # s for which ranks outlive one that has died


class Server:
    """`modules` are imported once for all. The jobs run one at a time."""

    def __init__(self, modules, environment):
        self._line, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far:
            command = [sys.executable, "-P", __file__, str(far.fileno()), *modules]
            self._process = subprocess.Popen(command, env=environment, pass_fds=[far.fileno()])

    def start(self, ranks, folder, variables, log, pipe):
        """Run `python deck.py PIPE` in a process group of its own. Returns the launcher's id."""
        socket.send_fds(
            self._line, [json.dumps([ranks, str(folder), variables]).encode()], [log, pipe]
        )
        return int(self._line.recv(32))

    def wait(self):
        """The launcher's exit status. Until this call its id cannot pass to another process."""
        self._line.send(b"wait")
        return int(self._line.recv(32))

    def close(self):
        self._line.close()
        self._process.wait()


def _answer(request, size, values):
    match request["cmd"]:
        case "init":
            return "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
        case "get_maxes":
            return "maxes kvsname_max=256 keylen_max=64 vallen_max=1024"
        case "get_appnum":
            return "appnum appnum=0"
        case "get_my_kvsname":
            return f"my_kvsname kvsname={values['name']}"
        case "get_universe_size":
            return f"universe_size size={size}"
        case "put":
            values[request["key"]] = request["value"]
            return "put_result rc=0"
        case "get" if request["key"] in values:
            return f"get_result rc=0 value={values[request['key']]}"
        case "get":
            return "get_result rc=-1 msg=absent"
        case "finalize":
            return "finalize_ack"
    raise RuntimeError(f"a rank has sent {request}")


def _serve_ranks(lines):
    """Until every rank has left. Raises if one does so before it has finalised MPI."""
    size, waiting = len(lines), []
    # MPICH names its shared memory after the job, so no two jobs may have one name.
    values = {"name": os.urandom(8).hex(), "PMI_process_mapping": f"(vector,(0,1,{size}))"}
    while lines:
        for line in select.select(lines, [], [])[0]:
            if not (text := line.recv(4096).decode()):
                raise RuntimeError("a rank has died")
            request = dict(word.split("=", 1) for word in text.split())
            if request["cmd"] != "barrier_in":
                line.sendall(f"cmd={_answer(request, size, values)}\n".encode())
            elif len(waiting := [*waiting, line]) == size:
                while waiting:
                    waiting.pop().sendall(b"cmd=barrier_out\n")
            if request["cmd"] == "finalize":
                lines = [other for other in lines if other is not line]


def _launch(ranks):
    """Returns only in the ranks."""
    lines = []
    for rank in range(ranks):
        near, far = socket.socketpair()
        lines.append(near)
        if not os.fork():
            for line in lines:
                line.close()
            os.environ.update(PMI_FD=str(far.detach()), PMI_RANK=str(rank), PMI_SIZE=str(ranks))
            return
        far.close()
    try:
        _serve_ranks(lines)
    except (RuntimeError, OSError) as error:
        print(f"launcher: {error}", flush=True)
        time.sleep(_GRACE)
        os.killpg(0, signal.SIGKILL)
    os._exit(sum(os.wait()[1] != 0 for _ in range(ranks)))


def _serve_jobs(line):
    """Returns only in the ranks, with the deck's pipe."""
    while (message := socket.recv_fds(line, 1 << 16, 2))[0]:
        ranks, folder, variables = json.loads(message[0])
        log, pipe = message[1]
        if not (launcher := os.fork()):
            os.setsid()
            line.close()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.chdir(folder)
            os.environ.update(variables)
            _launch(ranks)
            return pipe
        os.close(log)
        os.close(pipe)
        line.send(b"%d" % launcher)
        if not line.recv(32):  # the test has gone
            with suppress(ProcessLookupError):
                os.killpg(launcher, signal.SIGKILL)
            break
        line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(launcher, 0)[1]))
    os._exit(0)


def main():
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    sys.modules["pyf3d.startup"] = types.SimpleNamespace(begin=lambda: None)  # each rank's own work
    for name in sys.argv[2:]:
        importlib.import_module(name)
    del sys.modules["pyf3d.startup"]
    sys.modules["pyf3d.files"].decode_text(b"a = 1")  # which loads tables
    gc.freeze()
    pipe = _serve_jobs(socket.socket(fileno=int(sys.argv[1])))
    sys.argv[:] = ["deck.py", str(pipe)]
    MPI.Init_thread()
    importlib.import_module("pyf3d.startup").begin()
    runpy.run_path("deck.py", run_name="__main__")


if __name__ == "__main__":
    main()

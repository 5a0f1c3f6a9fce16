"""Serving Python's imports from rank 0, so that the other ranks need not search the disk.

Before the deck starts, `pyf3d run` broadcasts the compiled code of pyf3d, NumPy, h5py, msgspec,
xxhash and the standard modules that they import. None of it runs until it is imported. A rank that
imports anything else sends a request up a tree, 32 ranks to a parent, to a thread on rank 0, which
reads each module once. An installed module comes with those that it imports from its own package.

A rank looks on disk itself if rank 0 lacks the module, cannot compile it or does not answer within
10 s, or if the MPI library lacks MPI_THREAD_MULTIPLE. It also does for namespace packages, zip
files and `importlib.reload`. Modules keep their `__file__`, and tracebacks their names and lines. A
package's data files are still opened by each rank that uses them.
"""

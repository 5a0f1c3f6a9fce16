"""Tidying that a run need not wait for."""

import threading
from collections.abc import Callable
from typing import Any


def in_background(work: Callable[..., None], *arguments: Any) -> threading.Thread | None:
    """The thread that does the work; or None, if it had to be done at once."""
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    try:
        thread.start()
    except RuntimeError:  # Python 3.12.0 to 3.12.2 start no thread at exit
        work(*arguments)
        return None
    return thread

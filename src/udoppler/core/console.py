"""Notices and progress. Both go to standard error, and both follow the `udoppler` logger's level."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("udoppler")

QUIET_START_S = 1.0
LOG_LINE_EVERY_S = 15.0


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the fraction done: a bar on a terminal, occasional lines in a log."""
    if quiet or log.level > logging.INFO:
        yield lambda done: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=1)
            yield lambda done: bar.update(task, completed=done)
    else:
        started = time.monotonic()
        next_line = started + QUIET_START_S

        def report(done: float) -> None:
            nonlocal next_line
            now = time.monotonic()
            if now >= next_line and 0 < done < 1:
                next_line = now + LOG_LINE_EVERY_S
                log.info("%s: %.0f%%, about %.0f s left", title, 100 * done, (now - started) * (1 - done) / done)

        yield report

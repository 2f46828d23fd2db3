"""Arguments in, words out. Commands import their work late, so that `--help` is instant."""

import io
import logging
import os
import sys

from udoppler.cli import data, models, deploy  # noqa: F401 - this registers their commands, in order  # isort: skip
from udoppler.cli.app import app

BAD_INPUT = 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label must not fail on a terminal that cannot show it
    log = logging.getLogger("udoppler")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    log.propagate = False
    try:
        app(prog_name="udoppler")
    except (ValueError, OSError) as error:
        from udoppler.core.errors import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"udoppler: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)

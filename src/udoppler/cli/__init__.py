"""Arguments in, words out. Commands import their work late, so that `--help` is instant."""

import io
import logging
import os
import sys

from udoppler.cli import data, models, deploy  # noqa: F401 - this registers their commands, in order  # isort: skip
from udoppler.cli.app import app

BAD_INPUT = 2
PACKAGE_OF_MODULE = {"PIL": "pillow"}
NEEDS_MORE = (
    "this needs {0}, which is not installed. Run `pip install {0}`, or `pip install .` in udoppler's folder for "
    "everything. The small install runs predict, detect and watch with an exported .onnx."
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label must not fail on a terminal that cannot show it
    log = logging.getLogger("udoppler")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    log.propagate = False
    try:
        app(prog_name="udoppler")
    except ModuleNotFoundError as error:
        if not error.name or error.name.startswith("udoppler"):
            raise
        package = error.name.partition(".")[0]
        print(f"udoppler: {NEEDS_MORE.format(PACKAGE_OF_MODULE.get(package, package))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except (ValueError, OSError) as error:
        from udoppler.core.errors import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"udoppler: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)

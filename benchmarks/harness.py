"""Running udoppler in a process of its own, and printing Markdown tables."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PYTHON, COMMAND = [sys.executable, "-c"], [sys.executable, "-m", "udoppler"]


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    return lambda *cells: print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def timed(*command):
    """Seconds, peak heap in MB, and standard output. Mapped files are not heap: the kernel can drop them."""
    started, heap_kb = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            fields = status.read_text().partition("RssAnon:")[2].split() if status.exists() else []
            heap_kb = max(heap_kb, int(fields[0]) if fields else 0)
            time.sleep(0.01)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"Failed: {command}\n{errors.read()}")
        output.seek(0)
        return time.perf_counter() - started, heap_kb / 1024, output.read()


def in_python(setup, statement):
    """Seconds for `statement` alone, and the whole process's peak heap."""
    _, heap_mb, output = timed(*PYTHON, f"import time\n{setup}\nt = time.time()\n{statement}\nprint(time.time() - t)")
    return float(output), heap_mb


def udoppler_json(*arguments):
    """What a command prints with `--json`, and its `wall_s`."""
    seconds, _, output = timed(*COMMAND, *arguments, "--json")
    return json.loads(output) | {"wall_s": seconds}

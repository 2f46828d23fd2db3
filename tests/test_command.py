import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from helpers import run, tone_folder


def test_version():
    assert run("--version").stdout == f"udoppler {version('udoppler')}\n"


def test_bash_completes_commands_and_options():
    def completions(words):
        script = f"""source <(_UDOPPLER_COMPLETE=source_bash udoppler)
            COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}; _udoppler_completion udoppler
            echo ${{COMPREPLY[@]}}"""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}, text=True).split()

    assert completions("udoppler e") == ["export", "evaluate", "ensemble"]
    assert completions("udoppler train --m") == ["--minutes"]


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path):
    result = run("inspect", tone_folder(tmp_path, ["chèvre", "人"]), env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert r"ch\xe8vre" in result.stdout

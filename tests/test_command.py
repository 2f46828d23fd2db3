import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import run, tone_folder

import udoppler


def test_version():
    assert run("--version").stdout == f"udoppler {version('udoppler')}\n"


def test_bash_completes_commands_and_options():
    def completions(words):
        script = f"""source <(_UDOPPLER_COMPLETE=source_bash udoppler)
            COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}; _udoppler_completion udoppler
            echo ${{COMPREPLY[@]}}"""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}, text=True).split()

    assert completions("udoppler e") == ["evaluate", "ensemble", "export"]
    assert completions("udoppler train --m") == ["--minutes"]


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path):
    result = run("inspect", tone_folder(tmp_path, ["chèvre", "人"]), env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert r"ch\xe8vre" in result.stdout


def test_a_tilde_means_home_in_outputs_as_in_inputs(model, exported, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    udoppler.simulate("~/data", sites=1, recordings=2, seconds=3, seed=7)
    model.save("~/model")
    udoppler.evaluate("~/model", "~/data", "~/report.html")
    assert run("predict", exported, "~/data", "--out=~/p.csv").returncode == 0
    assert {path.name for path in tmp_path.glob("*/[!.]*")} == {"data", "model", "report.html", "p.csv"}
    assert not (tmp_path / "~").exists()


def test_a_report_on_bare_scores_is_refused_and_not_skipped(unseen, tmp_path):
    with pytest.raises(udoppler.InputError, match="needs a model"):
        udoppler.evaluate([0.5] * 120, unseen, tmp_path / "report.html")

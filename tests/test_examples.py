import subprocess
import sys
from pathlib import Path

import pandas as pd
from helpers import mafat_rows, tone_folder, write_mafat

ROOT = Path(__file__).parent.parent


def example(name, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples" / name, *map(str, arguments)], text=True)


def test_mafat_entry(tmp_path):
    write_mafat(tmp_path / "download", "Training Set V1", mafat_rows())
    write_mafat(
        tmp_path / "download", "Private Test Set V1", mafat_rows(3, 1, 6940)[["segment_id", "snr_type"]], seed=1
    )
    example("mafat_entry.py", tmp_path / "download", tmp_path / "out", 0.1)
    assert pd.read_csv(tmp_path / "out/submission.zip")["segment_id"].tolist() == [6940, 6941, 6942]


def test_wav_folder(tmp_path):
    for number, site in enumerate(["north", "south"]):
        tone_folder(tmp_path / "recordings" / site, count=3, samples=4096 + number)
    output = example("wav_folder.py", tmp_path / "recordings", tmp_path / "recordings/north/up", tmp_path, 0.1)
    assert "by site" in output and "p_up" in output


def test_own_network(tmp_path):
    assert float(example("own_network.py", tmp_path).split()[-1]) > 0.6

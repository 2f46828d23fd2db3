"""From a MAFAT download to submission.zip.

python examples/mafat_entry.py DOWNLOAD_FOLDER OUT_FOLDER [MINUTES]
"""

import subprocess
import sys
from pathlib import Path

download, out = Path(sys.argv[1]), Path(sys.argv[2])
minutes = sys.argv[3] if len(sys.argv) > 3 else "5"
private_test = next(download.rglob("*Private Test Set*.csv"))


def udoppler(*arguments):
    subprocess.run([sys.executable, "-m", "udoppler", *arguments], check=True)


udoppler("inspect", download)
udoppler("train", download, "--out", out / "model", "--minutes", minutes)
udoppler("predict", out / "model", private_test, "--out", out / "submission.zip")

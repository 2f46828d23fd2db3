"""Writing a simulated data set as WAV files and a manifest."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path, check_folder_is_ours, replacing
from udoppler.core.text import to_csv
from udoppler.simulation.bodies import BODIES
from udoppler.simulation.scene import BACKGROUND, CARRIER_HZ, PULSE_RATE_HZ, Site, record

SNR_DB = {"high": (0.0, 14.0), "low": (-9.0, 0.0)}
MARK = "SIMULATED.txt"
RECORDING_NAME = re.compile(rf"site\d+-({'|'.join([*BODIES, BACKGROUND])})-\d{{3,}}\.wav")
MAX_HOURS = 200


def simulate(out: PathLike, *, sites: int = 6, recordings: int = 24, seconds: float = 8.0, seed: int = 0) -> Path:
    """Write `recordings` of each class, and half as many empty scenes, at each site. Returns the manifest."""
    out = as_path(out)
    if min(sites, recordings) < 1 or seed < 0 or not 1 <= seconds <= 600:
        raise InputError("Simulate at least one site and one recording, of 1 to 600 seconds, with a seed of 0 or more.")
    if sites * recordings * seconds > MAX_HOURS * 3600:
        raise InputError(f"That is more than the limit of {MAX_HOURS} hours of each class. Ask for less.")
    check_folder_is_ours(out, MARK, ["manifest.csv", "dataset.toml", "recordings"])
    if own := [path.name for path in out.glob("recordings/[!.]*") if not RECORDING_NAME.fullmatch(path.name)]:
        raise InputError(f"{out} holds recordings that were not simulated ({listing(own, 3)}). Choose another folder.")
    rows = []
    with replacing(out) as draft:
        (draft / "recordings").mkdir(parents=True)
        for number in range(sites):
            rng = np.random.default_rng([seed, number])
            site, site_name = Site.draw(rng), f"site{seed * 100 + number + 1}"
            for label, count in (dict.fromkeys(BODIES, recordings) | {BACKGROUND: (recordings + 1) // 2}).items():
                for take in range(count):
                    snr, path = list(SNR_DB)[take % 2], f"recordings/{site_name}-{label}-{take + 1:03}.wav"
                    samples = record(label, site, seconds, rng.uniform(*SNR_DB[snr]), rng)
                    soundfile.write(draft / path, samples.view(np.float32).reshape(-1, 2), PULSE_RATE_HZ, "PCM_16")
                    rows.append((path, label, site_name, snr * (label != BACKGROUND)))
        (draft / "manifest.csv").write_text(to_csv(pd.DataFrame(rows, columns=["path", "label", "site", "snr"])))
        (draft / "dataset.toml").write_text(
            f'kind = "iq"\ncarrier_hz = {CARRIER_HZ:g}\nsymmetric = true\nbackground = "{BACKGROUND}"\n'
        )
        (draft / MARK).write_text("Simulated by `udoppler simulate`. A score on it says nothing of real radar data.\n")
    return out / "manifest.csv"

"""Writing a simulated data set as WAV files and a manifest."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path, check_folder_is_ours, replacing
from udoppler.core.text import to_csv
from udoppler.simulation.bodies import BODIES
from udoppler.simulation.passes import Receiver, scene
from udoppler.simulation.scene import BACKGROUND, CARRIER_HZ, PULSE_RATE_HZ, SNR_DB, Site, record

MARK, SCENE = "SIMULATED.txt", "scene"
RECORDING_NAME = re.compile(rf"site\d+-({'|'.join([*BODIES, BACKGROUND, SCENE])})-\d{{3,}}\.wav")
MAX_HOURS, MAX_CLIP_S, MAX_SCENE_S = 200, 600, 3600

Take = tuple[str, Array, list[dict[str, object]]]  # the end of its file's name, its samples, and its rows


def simulate(
    out: PathLike,
    *,
    sites: int = 6,
    recordings: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    continuous: bool = False,
) -> Path:
    """Write `recordings` of each class, and half as many empty ones, at each site. Returns the manifest.

    With `continuous`, `recordings` long scenes with true spans take the classes' place. The defaults are 24
    recordings of 8 s, or 4 scenes of 120 s.
    """
    out, longest_s = as_path(out), MAX_SCENE_S if continuous else MAX_CLIP_S
    recordings = (4 if continuous else 24) if recordings is None else recordings
    seconds = (120.0 if continuous else 8.0) if seconds is None else seconds
    if min(sites, recordings) < 1 or seed < 0 or not 1 <= seconds <= longest_s:
        raise InputError(
            f"Simulate at least one site and one recording, of 1 to {longest_s} seconds, with a seed of 0 or more."
        )
    if sites * recordings * seconds > MAX_HOURS * 3600:
        raise InputError(f"That is more than the limit of {MAX_HOURS} hours of each class. Ask for less.")
    check_folder_is_ours(out, MARK, ["manifest.csv", "dataset.toml", "recordings"])
    if own := [path.name for path in out.glob("recordings/[!.]*") if not RECORDING_NAME.fullmatch(path.name)]:
        raise InputError(f"{out} holds recordings that were not simulated ({listing(own, 3)}). Choose another folder.")
    rows: list[dict[str, object]] = []
    with replacing(out) as draft:
        (draft / "recordings").mkdir(parents=True)
        for number in range(sites):
            rng, site_name = np.random.default_rng([seed, number]), f"site{seed * 100 + number + 1}"
            for name, samples, own_rows in (_scenes if continuous else _clips)(
                Site.draw(rng), recordings, seconds, rng
            ):
                path = f"recordings/{site_name}-{name}.wav"
                soundfile.write(draft / path, samples.view(np.float32).reshape(-1, 2), PULSE_RATE_HZ, "PCM_16")
                rows += [{"path": path, "site": site_name} | row for row in own_rows]
        columns = ["path", "label", "site", "snr", *["start", "end"] * continuous]
        (draft / "manifest.csv").write_text(to_csv(pd.DataFrame(rows, columns=columns)))
        (draft / "dataset.toml").write_text(
            f'kind = "iq"\ncarrier_hz = {CARRIER_HZ:g}\nsymmetric = true\nbackground = "{BACKGROUND}"\n'
        )
        (draft / MARK).write_text("Simulated by `udoppler simulate`. A score on it says nothing of real radar data.\n")
    return out / "manifest.csv"


def _clips(site: Site, recordings: int, seconds: float, rng: np.random.Generator) -> Iterator[Take]:
    for label, count in (dict.fromkeys(BODIES, recordings) | {BACKGROUND: (recordings + 1) // 2}).items():
        for take in range(count):
            snr = list(SNR_DB)[take % 2]
            samples = record(label, site, seconds, rng.uniform(*SNR_DB[snr]), rng)
            yield f"{label}-{take + 1:03}", samples, [{"label": label, "snr": snr * (label != BACKGROUND)}]


def _scenes(site: Site, recordings: int, seconds: float, rng: np.random.Generator) -> Iterator[Take]:
    receiver = Receiver.draw(rng)
    for name, count in ((SCENE, recordings), (BACKGROUND, (recordings + 1) // 2)):
        for take in range(count):
            samples, passes = scene(site, receiver, seconds, name == SCENE, rng)
            rows: list[dict[str, object]] = [
                {"label": one.label, "snr": one.snr, "start": one.start_s, "end": one.end_s} for one in passes
            ]
            yield f"{name}-{take + 1:03}", samples, rows or [{"label": BACKGROUND, "snr": ""}]

"""Signals and files for the tests, written without udoppler."""

import pickle
import subprocess
import sys
import wave

import numpy as np
import pandas as pd

COMMAND = [sys.executable, "-m", "udoppler"]


def run(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, **({"text": True} | options)
    )


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*np.atleast_1d(shape), 2)) @ [1, 1j] / np.sqrt(2)


def tone(count, cycles_a_sample, seed=0, level=0.2, noise_level=0.01):
    return level * np.exp(2j * np.pi * cycles_a_sample * np.arange(count)) + noise_level * noise(count, seed)


def pairs(samples):
    return np.stack([samples.real, samples.imag], -1)


def peak_hz(tracks, row=0):
    samples = tracks.samples(row)
    spectrum = np.abs(np.fft.fft(samples - samples.mean()))
    return np.fft.fftfreq(len(samples), 1 / tracks.radar.pulse_rate_hz)[spectrum.argmax()]


def write_wav(path, samples, rate=1000):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = pairs(samples) if np.iscomplexobj(samples) else samples[:, None]
    with wave.open(str(path), "wb") as file:
        file.setparams((values.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(values * 32768).clip(-32768, 32767).astype("<i2").tobytes())
    return path


def write_toml(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dataset.toml").write_text(text)


def tone_folder(folder, labels=("down", "up"), count=6, samples=4096, toml=""):
    """One class folder for each label, each with its own Doppler shift."""
    for number, label in enumerate(labels):
        for take in range(count):
            shift = -0.2 + 0.4 * number / (len(labels) - 1 or 1) + 0.002 * take
            write_wav(folder / label / f"{take}.wav", tone(samples, shift, seed=100 * number + take))
    write_toml(folder, toml)
    return folder


def as_window(samples, bursts=32):
    """One window of one channel, as a feature takes it."""
    import torch

    return torch.tensor(pairs(np.asarray(samples)), dtype=torch.float32).view(
        *np.shape(samples)[:-1] or (1,), bursts, -1, 1, 1, 2
    )


def mafat_rows(tracks=24, segments=3, first_id=0):
    track = np.repeat(np.arange(tracks), segments)
    return pd.DataFrame({
        "segment_id": first_id + np.arange(len(track)), "track_id": track + first_id, "geolocation_type": "A",
        "geolocation_id": np.array([1, 4, 3])[track // 2 % 3], "sensor_id": 1,
        "snr_type": np.array(["HighSNR", "LowSNR"])[track // 6 % 2], "date_index": 0,
        "target_type": np.array(["animal", "human"])[track % 2],
    })  # fmt: skip


def write_mafat(folder, stem, rows, protocol=4, seed=0, bins=None):
    """People are a tone at bin 20, and animals one at bin 40."""
    folder.mkdir(parents=True, exist_ok=True)
    body = np.where(rows.get("target_type", pd.Series("", rows.index)) == "human", 20, 40)
    iq = 100 * noise((len(rows), 128, 32), seed) + 300 * np.exp(
        2j * np.pi * body[:, None, None] * np.arange(128)[:, None] / 128
    )
    bins = np.repeat(body[:, None], 32, 1) if bins is None else bins
    arrays = {
        "segment_id": rows["segment_id"].to_numpy(np.int32),
        "iq_sweep_burst": iq,
        "doppler_burst": bins.astype(np.uint8),
    }
    path = folder / f"MAFAT RADAR Challenge - {stem}.csv"
    rows.to_csv(path, index=False)
    path.with_suffix(".pkl").write_bytes(pickle.dumps(arrays, protocol))
    return path, arrays


def organisers_spectrogram(iq, bins):
    """(pulse, burst) to (126, 32), step by step as the challenge describes it."""
    image = np.log(np.abs(np.fft.fft((np.hanning(128)[:, None] * iq)[1:-1], axis=0)))
    peak = image.max()
    for burst, row in enumerate(bins):
        if row < 126:
            image[row, burst] = peak
    return (image - image.mean()) / image.std()

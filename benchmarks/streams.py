"""`detect` and `watch` on long simulated scenes, with a model of the default size. A part of speed.py."""

import os
import subprocess
import time

import numpy as np
import soundfile
from harness import COMMAND, in_python, table, timed
from scipy.signal import resample_poly

LIVE_RATE_HZ, LIVE_S, CHUNK_S = 48000, 60, 0.125  # in chunks as `arecord` writes them
ONE_BY_ONE = """
import numpy as np, onnxruntime, soundfile, udoppler
card, session = udoppler.load('{onnx}').card, onnxruntime.InferenceSession('{onnx}')
burst, window, hop = card.framing.burst_samples, card.framing.window_bursts, card.event_rule.hop_bursts
def score():
    bursts = soundfile.read('{scene}', dtype='float32')[0].reshape(-1, burst, 2)
    for start in range(0, len(bursts) - window + 1, hop):
        session.run(None, dict(iq=bursts[None, start : start + window]))
"""


def cpu_s(pid):
    with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
        return sum(map(int, file.read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def live_share(onnx, samples):
    """Of one core, for a stream that arrives in real time, once the command has started."""
    options = ["-", "--events", "--format", "ci16", "--rate", str(LIVE_RATE_HZ)]
    process = subprocess.Popen([*COMMAND, "watch", onnx, *options], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    time.sleep(3)
    before_s, started = cpu_s(process.pid), time.monotonic()
    for number, chunk in enumerate(np.split(samples, round(LIVE_S / CHUNK_S)), 1):
        process.stdin.write(chunk.tobytes())
        process.stdin.flush()
        time.sleep(max(started + number * CHUNK_S - time.monotonic(), 0))
    share = (cpu_s(process.pid) - before_s) / LIVE_S
    process.communicate()
    return share


def streams(scratch, args):
    model, onnx, training, hour = (scratch / name for name in ("model", "a.onnx", "training", "hour"))
    timed(*COMMAND, "simulate", "--out", training, "--continuous")
    timed(*COMMAND, "train", training, "--out", model, "--minutes", 3)
    timed(*COMMAND, "export", model, "--out", onnx)
    timed(
        *COMMAND,
        "simulate",
        "--out",
        hour,
        "--continuous",
        "--sites",
        1,
        "--recordings",
        1,
        "--seconds",
        3600,
        "--seed",
        1,
    )
    scene, long = next(hour.glob("recordings/*scene*")), scratch / "long.wav"
    samples, rate_hz = soundfile.read(scene, dtype="int16")
    soundfile.write(long, np.tile(samples, (10, 1)), rate_hz)

    row = table("An hour of passes", "Seconds", "Times real time", "Times one by one", "Heap (MB)")
    plain_s = in_python(ONE_BY_ONE.format(onnx=onnx, scene=scene), "score()")[0]
    row("each window in turn, with the export", f"{plain_s:.2f}", f"{3600 / plain_s:,.0f}", "1", "")
    runs = {
        f"`detect` in Python, {kind}": in_python(
            f"import udoppler; m = udoppler.load('{path}')", f"m.detect('{scene}')"
        )
        for kind, path in (("folder", model), (".onnx", onnx))
    }
    runs["the command, .onnx"] = timed(*COMMAND, "detect", onnx, scene, "--out", scratch / "a.csv")[:2]
    seconds, heap_mb, _ = timed(*COMMAND, "detect", onnx, long, "--out", scratch / "a.csv")
    runs["the same, for each of ten hours"] = seconds / 10, heap_mb
    for name, (seconds, heap_mb) in runs.items():
        row(name, f"{seconds:.2f}", f"{3600 / seconds:,.0f}", f"{plain_s / seconds:.1f}", f"{heap_mb:.0f}")
    live = resample_poly(samples[: LIVE_S * rate_hz].astype(float), LIVE_RATE_HZ, rate_hz).astype("<i2", order="C")
    print(f"\n`watch --events` on a live 48 kHz stream takes {live_share(onnx, live):.1%} of a core.")

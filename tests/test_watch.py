import json
import os
import signal
import subprocess
import tracemalloc
from functools import partial

import numpy as np
import pytest
import soundfile
from helpers import COMMAND, noise, pairs, run, tone_folder, write_toml, write_wav
from hypothesis import given, settings
from hypothesis import strategies as st

import udoppler
from udoppler.runtime.watch import Watcher, WindowResult
from udoppler.simulation.scene import Site, record
from udoppler.workflows.watch import Watch

RAW = ["--format", "cf32", "--rate", "1600"]


def scene(*parts):
    rng, site = np.random.default_rng(5), Site(8, 0.05, 0.003, 0.01)
    return np.concatenate([record(label, site, seconds, 10, rng) for label, seconds in parts])


VISIT = scene(("empty", 10.24), ("human", 12.8), ("empty", 10.24))
ARRIVAL = VISIT[: 22 * 1600]


@pytest.fixture(scope="module")
def runner(exported):
    return udoppler.load(exported)


def everything(watcher, chunks):
    return [window for chunk in chunks for window in watcher.feed(chunk)] + watcher.finish()


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


@settings(max_examples=20)
@given(st.sampled_from([1600, 2205]), st.lists(st.integers(0, 20000), max_size=30))
def test_output_does_not_depend_on_the_chunks(runner, rate, cuts):
    samples = VISIT[10000:30000].copy()
    samples[3000:3300], samples[9000] = 0, np.nan
    whole = everything(runner.watch(rate), [samples])
    assert len(whole) > 4
    assert everything(runner.watch(rate), np.split(samples, sorted(cuts))) == whole


def test_memory_is_flat_over_ten_simulated_hours(runner):
    watcher = Watcher(lambda samples, bins: (np.array([[0.5, 0.5]]), np.ones(1)), runner.card, runner.card.radar)
    tracker, minute = udoppler.EventTracker(runner.card), noise(96000).astype(np.complex64)
    tracemalloc.start()
    held = []
    for _ in range(600):
        for window in watcher.feed(minute):
            tracker.feed(window)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert tracker.finish()[0].end_s == pytest.approx(36000, abs=3)
    assert max(held[300:]) < max(held[:30]) + 100_000


@pytest.mark.parametrize("gap", [0, np.nan, np.inf])
def test_a_dropout_invents_no_target(runner, gap):
    samples = scene(("empty", 30))
    samples[5000:5400], samples[12001:25000], samples[30000:30050] = gap, gap, gap
    assert {window.predicted for window in everything(runner.watch(), [samples])} == {"empty"}


def test_without_backgrounds_a_detection_test_keeps_quiet_on_noise(tmp_path):
    model = udoppler.train(tone_folder(tmp_path), "base-cnn", steps=5)
    quiet = everything(model.watch(), [noise(819200) * 1e-6])
    weak = everything(model.watch(), [noise(40960) + 0.2 * np.exp(2j * np.arange(40960))])
    assert np.mean([window.predicted == "empty" for window in quiet]) >= 0.99
    assert "empty" not in {window.predicted for window in weak}


def test_hysteresis_ignores_one_stray_window_and_bridges_one_gap(runner):
    tracker, answers = (
        udoppler.EventTracker(runner.card),
        {".": ("empty", 0.5, 0), "h": ("human", 0.9, 1), "a": ("animal", 0.1, 1)},
    )
    windows = [
        WindowResult(n, n + 2, label, {"animal": 1 - p, "human": p}, presence)
        for n, (label, p, presence) in enumerate(map(answers.get, ".h..hh.hahaaa"))
    ]
    events = [event for window in windows for event in tracker.feed(window)] + tracker.finish()
    assert [(event.label, event.start_s, event.end_s) for event in events] == [("human", 4, 11), ("animal", 10, 14)]


@pytest.mark.parametrize(
    ("pattern", "spans"),
    [("...ff......", []), ("..ffffff...", [(2, 9)]), (".ffHHHHff...", [(3, 8)]), (".HHHffffff...", [(1, 11)])],
)
def test_under_a_lowered_threshold_faint_windows_count_only_where_they_go_on(runner, pattern, spans):
    tracker = udoppler.EventTracker(runner.card.model_copy(update={"presence_threshold": 0.05}))
    windows = [
        WindowResult(n, n + 2, "human", {"animal": 0.1, "human": 0.9}, presence)
        for n, presence in enumerate(map({".": 0.01, "f": 0.1, "H": 1}.get, pattern))
    ]
    events = [event for window in windows for event in tracker.feed(window)] + tracker.finish()
    assert [(event.start_s, event.end_s) for event in events] == spans


def test_a_stored_threshold_decides(model):
    point = model.with_operating_point("human", 0.2).card.operating_point.model_copy(update={"threshold": 1.0})
    watcher = Watcher(model.predictor, model.card.model_copy(update={"operating_point": point}), model.card.radar)
    assert "human" not in {window.predicted for window in everything(watcher, [VISIT])}


def test_wav_from_a_recorder_gives_one_event_and_a_picture(exported, tmp_path):
    data = write_wav(tmp_path / "a.wav", VISIT, 1600).read_bytes()
    open_ended = data[:4] + b"\x24\0\0\x80" + data[8:40] + b"\0\0\0\x80" + data[44:] + b"\1"
    result = run("watch", exported, "-", "--events", "--plot", tmp_path / "a.png", input=open_ended, text=False)
    (event,) = lines(result.stdout)
    assert event["class"] == "human"
    assert (event["start_s"], event["end_s"]) == pytest.approx((10.24, 23.04), abs=1.3)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_raw_samples_and_a_file_give_the_same_lines(exported, tmp_path):
    samples = np.round(pairs(VISIT) * 32768).astype("<i2").tobytes()
    piped = run("watch", exported, "-", "--format", "ci16", "--rate", 1600, input=samples + b"\0", text=False)
    from_file = lines(run("watch", exported, write_wav(tmp_path / "a.wav", VISIT, 1600)).stdout)
    assert lines(piped.stdout) == from_file
    assert [line["start_s"] for line in from_file] == pytest.approx(1.28 * np.arange(25))


@pytest.mark.parametrize(
    ("name", "toml", "sample_format"),
    [("a.npy", "", None), ("a.npy", "", "cf32"), ("a.dat", "", "cf32"), ("a.bin", 'format = "cf32"', None),
     ("a.wav", 'format = "ci16"', None)],
)  # fmt: skip
def test_a_file_is_watched_as_it_is_read(runner, tmp_path, name, toml, sample_format):
    path = tmp_path / name
    write_toml(tmp_path, toml)
    writers = {".npy": partial(np.save, path), ".wav": lambda iq: soundfile.write(path, pairs(iq), 1600, "FLOAT")}
    writers.get(path.suffix, lambda iq: iq.tofile(path))(VISIT)
    os.utime(path, (0, 0))  # a fresh file would be waited on, in case it grows
    assert list(Watch(runner, str(path), sample_format, 1600)) == everything(runner.watch(), [VISIT])


def started(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, "watch", *map(str, arguments)], bufsize=0, **pipes)


def test_a_stall_and_then_ctrl_c_each_close_the_open_event(exported):
    with started(exported, "-", *RAW, "--events") as process:
        process.stdin.write(ARRIVAL.tobytes())
        assert json.loads(process.stdout.readline())["class"] == "human"
        process.stdin.write(np.tile(ARRIVAL[-16000:], 20).tobytes())  # more than the pipe and the queue can hold
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readline())["class"] == "human"
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()


def test_a_growing_file_is_followed_until_the_reader_leaves(exported, tmp_path):
    path = tmp_path / "a.cf32"
    path.write_bytes(VISIT[:4096].tobytes())
    with started(exported, path, "--rate", 1600, "--follow") as process, path.open("ab", buffering=0) as file:
        assert json.loads(process.stdout.readline())["start_s"] == 0
        file.write(VISIT[4096:6144].tobytes())
        assert json.loads(process.stdout.readline())["start_s"] == 1.28
        process.stdout.close()
        file.write(VISIT[6144:].tobytes())
        assert process.wait(60) == 0
        assert b"Error" not in process.stderr.read()

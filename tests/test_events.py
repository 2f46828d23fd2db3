"""From long recordings to marks, events and their scores, on gestures whose times and speeds are known."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from helpers import noise, run, write_toml, write_wav
from hypothesis import given, settings
from hypothesis import strategies as st
from mir_eval.util import _bipartite_match
from mir_eval.util import match_events as match_onsets

import udoppler
from udoppler.dsp.motion import Motion
from udoppler.dsp.peaks import PeakFinder
from udoppler.dsp.speed import steadiest_shift
from udoppler.scoring.events import event_summary, match_events, rate_interval

RATE_HZ, HZ_A_M_S, GESTURE_S = 1600, 160.1, 0.6
SPEEDS_M_S = {"push": 2.0, "pull": -1.2}


def recording(gestures, seconds, seed):
    """Hum and noise, with each (label, start) as a body that swells and fades, and its slower limbs."""
    time_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    samples = 0.002 * noise(len(time_s), seed) + 0.004 * np.cos(2 * np.pi * 50 * time_s)
    for label, start_s in gestures:
        swell = np.sin(np.pi * ((time_s - start_s) / GESTURE_S).clip(0, 1))
        phase = 2j * np.pi * HZ_A_M_S * SPEEDS_M_S[label] * time_s
        samples += 0.03 * swell * (np.exp(phase) + 0.3 * np.exp(0.7 * phase) + 0.3 * np.exp(0.4 * phase))
    return samples


def write_set(folder, takes, seed, seconds=30):
    """`files.csv` has one label a file, and `spans.csv` the true spans."""
    rng, spans = np.random.default_rng(seed), []
    for number in range(takes):
        label, path = list(SPEEDS_M_S)[number % 2], f"{number}.wav"
        starts_s = np.cumsum(rng.uniform(2, 5, seconds)).round(2)
        starts_s = starts_s[starts_s < seconds - 1]
        write_wav(folder / path, recording([(label, at) for at in starts_s], seconds, seed + number), RATE_HZ)
        spans += [(path, label, at, at + GESTURE_S, f"take {number}") for at in starts_s]
    spans = pd.DataFrame(spans, columns=["path", "label", "start", "end", "note"])
    spans.to_csv(folder / "spans.csv", index=False)
    spans[["path", "label", "note"]].drop_duplicates().to_csv(folder / "files.csv", index=False)
    write_toml(folder, "carrier_hz = 24e9")
    return folder


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("later"), 2, seed=100)


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """Trained with one label a file."""
    folder = write_set(tmp_path_factory.mktemp("gestures"), 6, seed=0)
    udoppler.train(folder / "files.csv", steps=160, settings={"batch_size": 32}, out=folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def model(counter):
    return udoppler.load(counter)


def test_one_label_a_file_gives_counts_times_and_speeds(model, later):
    events, spans = model.detect(later / "files.csv"), pd.read_csv(later / "spans.csv")
    assert events[["path", "label"]].values.tolist() == spans[["path", "label"]].values.tolist()
    np.testing.assert_allclose(events["peak_s"], spans["start"] + GESTURE_S / 2, atol=0.2)
    np.testing.assert_allclose(events["speed_m_s"], spans["label"].map(SPEEDS_M_S), rtol=0.1)


def test_repeats_a_second_apart_stay_apart_up_to_the_streams_end(model, tmp_path):
    starts_s = 5 + np.arange(6)
    write_wav(tmp_path / "a.wav", recording([("push", at) for at in starts_s], 10.6, 7), RATE_HZ)
    np.testing.assert_allclose(model.detect(tmp_path / "a.wav")["start"], starts_s, atol=0.25)


def test_a_clip_gives_its_event_and_an_empty_one_none(model, tmp_path):
    write_wav(tmp_path / "clip.wav", recording([("pull", 0.2)], 1, 8), RATE_HZ)
    write_wav(tmp_path / "none.wav", recording([], 60, 9), RATE_HZ)
    assert model.detect(tmp_path)[["path", "label"]].values.tolist() == [["clip.wav", "pull"]]
    assert model.predict(tmp_path)["predicted"].tolist() == ["pull", "empty"]


@settings(max_examples=12)
@given(st.integers(0, 1), st.lists(st.integers(0, 30 * RATE_HZ), max_size=40))
def test_watch_gives_detects_events_however_the_stream_is_cut(model, later, number, cuts):
    path = later / f"{number}.wav"
    watcher, tracker = model.watch(), udoppler.EventTracker(model.card)
    windows = watcher.run(np.split(udoppler.read(path).samples(0), sorted(cuts)))
    live = pd.DataFrame([vars(event) for window in windows for event in tracker.feed(window)] + tracker.finish())
    detected = model.detect(path)
    assert len(live) > 4
    exact = live[["label", "start_s", "end_s", "peak_s", "speed_m_s"]].values.tolist()
    assert exact == detected[["label", "start", "end", "peak_s", "speed_m_s"]].values.tolist()
    np.testing.assert_allclose(live["confidence"], detected["confidence"], atol=2e-4)


def test_early_lines_open_the_events_that_follow(counter, later):
    lines = [json.loads(line) for line in run("watch", counter, later / "0.wav", "--early").stdout.splitlines()]
    count = (pd.read_csv(later / "spans.csv")["path"] == "0.wav").sum()
    assert [line.get("open", False) for line in lines] == [True, False] * count


def test_marks_are_a_manifest_that_keeps_the_other_columns(later, tmp_path):
    assert not run("mark", later / "files.csv", "--out", tmp_path / "marks.csv").returncode
    marks, spans = pd.read_csv(tmp_path / "marks.csv"), pd.read_csv(later / "spans.csv")
    assert marks[["label", "note"]].values.tolist() == spans[["label", "note"]].values.tolist()
    np.testing.assert_allclose(marks[["start", "end"]], spans[["start", "end"]], atol=0.25)
    assert not os.path.isabs(marks["path"][0])  # noqa: PTH117
    assert len(udoppler.read(tmp_path / "marks.csv")) == len(spans)


def test_audacity_labels_beside_the_recordings_are_read_back(counter, tmp_path):
    folder = write_set(tmp_path / "takes", 2, seed=200)
    spans = pd.read_csv(folder / "spans.csv")
    for table in folder.glob("*.csv"):
        table.unlink()
    assert not run("detect", counter, folder, "--out", folder, "--format", "audacity").returncode
    assert udoppler.read(folder).table["label"].tolist() == spans["label"].tolist()


def test_evaluate_counts_a_miss_and_a_false_alarm(model, later, tmp_path):
    spans = pd.read_csv(later / "spans.csv")
    spans.loc[1, ["start", "end"]] = spans["end"][0] + 0.6, spans["end"][0] + 0.8  # where nothing happens
    spans.assign(path=[later / name for name in spans["path"]]).to_csv(tmp_path / "spans.csv", index=False)
    scores = udoppler.evaluate(model, tmp_path / "spans.csv", tmp_path / "events.html", events=True)
    assert scores["event_f1"] == scores["event_recall"] == pytest.approx(1 - 1 / len(spans))
    assert scores["false_alarms_per_hour"] == pytest.approx(60)
    assert 0 < scores["delay_s"] < 0.7
    assert (tmp_path / "events.html").read_text().count("<img") >= 2


def test_a_rate_of_false_alarms_needs_enough_empty_time(model):
    with pytest.raises(udoppler.InputError, match="hour"):
        model.with_false_alarms_per_hour(1)
    assert set(model.with_false_alarms_per_hour(2000).card.event_rule.least_confidence) == set(SPEEDS_M_S)


def test_a_walk_of_a_minute_is_one_event(model_folder, tmp_path):
    from udoppler.simulation.scene import Site, record

    rng, site = np.random.default_rng(3), Site(8, 0.05, 0.003, 0.01)
    parts = [record(label, site, seconds, 8, rng) for label, seconds in (("empty", 20), ("human", 60), ("empty", 20))]
    events = udoppler.load(model_folder).detect(write_wav(tmp_path / "a.wav", np.concatenate(parts), RATE_HZ))
    assert events[["start", "end"]].values.tolist() == [pytest.approx([20, 80], abs=2)]


def as_table(starts, lengths):
    return pd.DataFrame({"recording": 0, "label": "a", "start": starts, "end": np.add(starts, lengths)})


@given(st.integers(0, 10**6))
def test_matching_agrees_with_mir_eval(seed):
    rng = np.random.default_rng(seed)
    spans, events = (as_table(rng.uniform(0, 12, count), rng.exponential(0.7, count)) for count in (14, 11))
    starts, ends = (events[[edge]].to_numpy() for edge in ("start", "end"))
    gaps_s = np.maximum(starts - spans["end"].to_numpy(), spans["start"].to_numpy() - ends)
    near = {event: np.flatnonzero(gaps <= 0.25).tolist() for event, gaps in enumerate(gaps_s)}
    matched = match_events(spans, events)
    assert (matched >= 0).sum() == len(set(matched) - {-1}) == len(_bipartite_match(near))
    assert all(span in near[event] for event, span in enumerate(matched) if span >= 0)

    spans, events = (table.assign(end=table["start"]) for table in (spans, events))
    hits = len(match_onsets(spans["start"].to_numpy(), events["start"].to_numpy(), 0.25))
    scores = event_summary(spans, events.assign(span=match_events(spans, events), reported_s=0), hours=1)
    assert (scores["event_precision"], scores["event_recall"]) == (hits / 11, hits / 14)


def test_the_interval_of_a_rate_is_poissons():
    assert rate_interval(0, 10) == pytest.approx((0, 0.3689), abs=1e-4)
    assert rate_interval(10, 2) == pytest.approx((2.398, 9.195), abs=1e-3)


@pytest.mark.parametrize("recedes", [False, True])
def test_a_vehicles_speed_is_its_own_trails_and_not_the_next_ones(recedes):
    distance_m = np.linspace(30, 0, 45)
    shares = np.r_[0.4 * distance_m / np.hypot(distance_m, 3), np.full(60, 0.6)]
    loudness_db = np.r_[np.full(30, 15), np.full(15, 40), np.full(60, 18)]
    motion, event = Motion(loudness_db, loudness_db, shares, shares), (60, 75) if recedes else (30, 45)
    assert steadiest_shift(motion[::-1] if recedes else motion, *event, 0.06) == pytest.approx(0.4, rel=0.03)


@pytest.mark.parametrize("tops_db", [(60, 64), (64, 60)])
def test_a_car_in_the_trail_of_another_is_a_peak_of_its_own(tops_db):
    loudness_db = np.interp(np.arange(200), [20, 25, 70, 75, 130, 140], [0, tops_db[0], 45, tops_db[1], 45, 0])
    finder = PeakFinder(depth_db=20, gap_bursts=10, longest_bursts=160, parts=True)
    first, second = finder.feed(loudness_db)
    assert (first.top_db, second.top_db) == tops_db
    assert 22 <= first.start <= 25 and first.end <= second.start and 70 <= second.start <= 75

"""Impossible requests and impossible model files get a quick refusal."""

import json
import shutil

import pytest
from helpers import run, tone, write_wav

import udoppler


def test_a_huge_batch_is_refused(simulated):
    with pytest.raises(udoppler.InputError, match=r"batch_size of 60,000 .* or less"):
        udoppler.train(simulated, steps=1, settings={"batch_size": 60000})


def test_a_carrier_in_gigahertz_is_refused_by_watch(exported, tmp_path):
    result = run("watch", exported, write_wav(tmp_path / "a.wav", tone(8000, 0.1), 1600), "--carrier", 24)
    assert (result.returncode, result.stdout) == (2, "")
    assert "carrier" in result.stderr


ALARM = {"false_alarm_rate": 0.1, "threshold": 0.5, "detection_rate": 0.9, "detection_interval": [0.8, 1]}


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("front_end.framing.window_bursts", 10**9, "window_bursts"),
        ("front_end.framing.burst_samples", 0, "burst_samples"),
        ("front_end.radar.pulse_rate_hz", -1, "pulse_rate_hz"),
        ("front_end.radar.gates", 10**7, "gates|values"),
        ("blueprint.temperature", 0, "temperature|blueprint"),
        ("blueprint.recipe.network.width", 10**6, "width"),
        ("presence_threshold", 7, "presence_threshold"),
        ("event_rule.hop_bursts", 0, "hop_bursts"),
        ("classes", ["human", "Human"], "twice"),
        ("operating_point", ALARM | {"label": "dog"}, "dog"),
    ],
)
def test_an_impossible_value_in_a_model_is_named(model_folder, tmp_path, place, value, cause):
    file = shutil.copytree(model_folder, tmp_path / "model") / "model.json"
    card = part = json.loads(file.read_text())
    *path, key = place.split(".")
    for name in path:
        part = part[name]
    part[key] = value
    file.write_text(json.dumps(card))
    with pytest.raises(udoppler.InputError, match=cause):
        udoppler.load(file.parent)

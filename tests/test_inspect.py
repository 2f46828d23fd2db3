import json

import numpy as np
import pandas as pd
import pytest
from helpers import run, tone, write_wav

import udoppler


def kinds(*data):
    return {finding.kind for finding in udoppler.inspect(*data).findings}


def test_a_balanced_set_has_no_confound(simulated):
    assert kinds(simulated) <= {"dc_offset"}


def test_a_class_that_follows_its_site_is_flagged(simulated):
    dataset = udoppler.read(simulated)
    inspection = udoppler.inspect(dataset[(dataset.table.label == "human") == (dataset.table.site == "site1")])
    assert "`site` alone predicts the label" in repr(inspection)
    assert "'human' was seen at one site only" in repr(inspection)
    assert all(finding.cure for finding in inspection.findings)


def test_any_column_that_predicts_the_label_is_flagged(simulated):
    dataset, rng = udoppler.read(simulated), np.random.default_rng(0)
    dataset.table["range_m"] = pd.Series(
        30 * (dataset.table.label == "human") + rng.normal(50, 10, len(dataset))
    ).astype("str")
    dataset.table["take"] = pd.Series(rng.permutation(len(dataset))).astype("str")
    flagged = [
        finding.text for finding in udoppler.inspect(dataset).findings if finding.kind == "metadata_predicts_label"
    ]
    assert [text.split("`")[1] for text in flagged] == ["range_m"]


def test_each_receiver_fault_is_found_alone(tmp_path):
    clean, at = tone(8000, 0.1234, level=0.01, noise_level=0.003), np.arange(8000)
    broken = {
        "clipping": 150 * clean,
        "dc_offset": clean + 0.2,
        "glitches": np.where(at == 99, 0.9, clean),
        "dropouts": np.where(at // 256 == 4, 0, clean),
    }
    assert kinds(write_wav(tmp_path / "clean.wav", clean)) == set()
    for kind, samples in broken.items():
        assert kinds(write_wav(tmp_path / f"{kind}.wav", samples)) == {kind}


def test_a_silent_side_among_iq_is_a_dead_channel(tmp_path):
    for seed, change in enumerate([1, 1, 0]):
        clean = tone(8000, 0.1234, seed, level=0.01, noise_level=0.003)
        write_wav(tmp_path / f"{seed}.wav", clean.real + 1j * change * clean.imag)
    assert kinds(tmp_path) == {"dead_channel"}


@pytest.mark.parametrize(("what", "rate", "seconds"), [("format or sample rate", 2000, 4), ("length", 1000, 6)])
def test_a_rate_or_length_that_gives_the_class_away_is_named(tmp_path, caplog, what, rate, seconds):
    for take in range(12):
        write_wav(tmp_path / "a" / f"{take}.wav", tone(4000, 0.1234, take), 1000)
        write_wav(tmp_path / "b" / f"{take}.wav", tone(rate * seconds, 0.1234, 20 + take), rate)
    texts = [finding.text for finding in udoppler.inspect(tmp_path).findings if "predicts" in finding.text]
    assert len(texts) == 1 and what in texts[0]
    udoppler.train(tmp_path, steps=1)
    assert texts[0] in caplog.text


def test_one_channel_with_an_offset_is_not_taken_for_clipped(tmp_path):
    signal = tone(8000, 0.1234, level=0.01, noise_level=0.003).real
    assert kinds(write_wav(tmp_path / "offset.wav", signal + 0.2)) == {"dc_offset"}
    assert kinds(write_wav(tmp_path / "loud.wav", 150 * signal)) == {"clipping"}


def test_duplicates_are_found_within_and_between_sets(tmp_path):
    for name, seed in {"one/a": 0, "one/b": 1, "two/c": 1, "two/d": 2, "two/e": 2}.items():
        write_wav(tmp_path / f"{name}.wav", tone(4096, 0.1234, seed))
    assert kinds(tmp_path / "one") == set()
    assert kinds(tmp_path / "two") == {"duplicates"}
    findings = json.loads(run("inspect", tmp_path / "one", tmp_path / "two", "--json").stdout)["findings"]
    assert [(finding["kind"], "c.wav" in finding["text"]) for finding in findings] == [("shared_recordings", True)]

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import mafat_rows, tone, tone_folder, write_mafat, write_wav
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import udoppler
from udoppler.core.front_end import Framing
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.windows import Catalogue, Framed

FRAMING = Framing(burst_samples=128, window_bursts=32)


@pytest.fixture(scope="module")
def segments(tmp_path_factory):
    return udoppler.read(write_mafat(tmp_path_factory.mktemp("set"), "Training Set V1", mafat_rows(8))[0])


@pytest.mark.parametrize(("bursts", "shifts"), [(20, [-6]), (32, [0]), (33, [0, 1]), (64, [0, 32]), (70, [0, 32, 38])])
def test_windows_cover_a_recording(tmp_path, bursts, shifts):
    framed = Framed(udoppler.read(write_wav(tmp_path / "a.wav", tone(128 * bursts + 5, 0.1))), FRAMING)
    assert framed.covering().shift.tolist() == shifts
    assert set(framed.burst_numbers(framed.covering()).ravel()) >= set(range(bursts))


def test_a_short_span_lies_amid_its_recording_and_then_amid_blanks(tmp_path):
    samples = tone(128 * 40, 0.1)
    write_wav(tmp_path / "a.wav", samples)
    (tmp_path / "spans.csv").write_text("path,start,end\na.wav,0.512,1.536\n")
    framed = Framed(udoppler.read(tmp_path / "spans.csv"), FRAMING)
    window = (framed.gather(framed.covering())[0][0] @ [1, 1j]).ravel()
    np.testing.assert_allclose(window, np.r_[np.zeros(128 * 8), samples[: 128 * 24]], atol=1e-4)


@pytest.mark.parametrize("samples", [0, 100, 128 * 3])
def test_a_recording_that_is_too_short_is_named(tmp_path, samples):
    with pytest.raises(udoppler.InputError, match=r"short\.wav: (shorter than an eighth|it holds no signal)"):
        Framed(udoppler.read(write_wav(tmp_path / "short.wav", tone(samples, 0.1))), FRAMING)


@given(st.lists(st.booleans(), min_size=24, max_size=24).filter(any), st.sets(st.integers(1, 31)))
def test_shifts_touch_only_rows_of_the_set(segments, kept, shifts):
    kept = np.array(kept)
    framed = Framed(segments[kept], FRAMING)
    catalogue = Catalogue(framed, sorted(shifts), ["time"])
    adjacent = (kept[:-1] & kept[1:] & (np.arange(23) % 3 < 2)).sum()
    assert len(catalogue) == 2 * (kept.sum() + len(shifts) * adjacent)
    windows = catalogue[np.arange(len(catalogue))]
    assert len(set(zip(windows.row, windows.shift, windows.flips, strict=True))) == len(catalogue)
    assert kept[(framed.offset[windows.row, None] + 128 * framed.burst_numbers(windows)) // 4096].all()


def test_balanced_sampling_evens_out_class_and_snr(segments):
    dataset = segments[np.r_[0:4, 6:9, 12:24]]
    catalogue = Catalogue(Framed(dataset, FRAMING), "all", ())
    drawn = dataset.table.iloc[Sampler(catalogue, [0], row_weights(catalogue, True)).batch(0, 20000).row]
    np.testing.assert_allclose(drawn.value_counts(["label", "snr"], normalize=True), 0.25, atol=0.015)


@pytest.mark.parametrize("view", [udoppler.WindowDataset, udoppler.WindowStream])
@pytest.mark.parametrize(("workers", "context"), [(0, None), (2, "fork"), (1, "spawn")])
def test_a_data_loader_yields_each_window_once(segments, view, workers, context):
    options = {"shifts": [8, 16], "flips": ["doppler"]}
    loader = DataLoader(view(segments, **options), 16, num_workers=workers, multiprocessing_context=context)
    seen = Counter(round(float(image[0, 3:9, 0].sum()), 3) for images, _ in loader for image in images)
    everything = udoppler.WindowDataset(segments, **options)
    assert seen == Counter(round(float(image[0, 3:9, 0].sum()), 3) for image, _ in everything)
    assert seen.total() == 2 * (24 + 2 * 16)


def test_a_sample_says_what_it_is_made_of(segments):
    dataset = udoppler.WindowDataset(segments, shifts=[8], flips=["time"])
    assert vars(dataset.describe(0)) == {"sources": ("0",), "shift": 0, "flip": None, "label": "animal"}
    assert vars(dataset.describe(3)) == {"sources": ("0", "1"), "shift": 8, "flip": "time", "label": "animal"}


def test_own_loop_gets_an_ordered_pass_and_its_scores(tmp_path):
    training, validation = udoppler.split(tone_folder(tmp_path, samples=40000))
    ordered = udoppler.OrderedBatches(validation, "alexnet", like=training, batch_size=4)
    is_up = torch.cat([images[:, 0].mean(2).argmax(1) < 63 for images, _ in ordered]).float()
    assert len(is_up) > len(validation)
    assert udoppler.evaluate(is_up, ordered)["auc"] == 1
    assert udoppler.evaluate(1 - is_up, ordered)["balanced_accuracy"] == 0

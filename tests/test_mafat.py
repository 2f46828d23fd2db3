import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import mafat_rows, run, write_mafat
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays_of

import udoppler
from udoppler.core.front_end import Framing
from udoppler.data.windows import Framed
from udoppler.formats.numpy_pickle import load_arrays
from udoppler.workflows.predictions import write_predictions

FRAMING = Framing(burst_samples=128, window_bursts=32)


@pytest.fixture
def download(tmp_path):
    folder, rows = tmp_path / "download", mafat_rows()
    write_mafat(folder / "train", "Training Set V1", rows)
    twins = rows.assign(segment_id=rows.segment_id + 2_000_000, snr_type="SynthSNR")
    write_mafat(folder / "aux", "Auxiliary Synthetic Set V2", twins, seed=1)
    write_mafat(folder / "aux", "Auxiliary Synthetic Set V1", twins[:5], seed=2)
    write_mafat(folder, "FULL Public Test Set V1", mafat_rows(4, 1, 7000), seed=3)
    write_mafat(folder, "Public Test Set V1", mafat_rows(4, 1)[::-1][["segment_id", "snr_type"]], seed=4)
    (folder / "mapping_public_set_to_full_public_set.csv").write_text("segment_id,full_id\n0,7000\n")
    return folder


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("order", ["C", "F"])
def test_samples_come_back_in_row_order(tmp_path, protocol, order):
    path, arrays = write_mafat(tmp_path, "Auxiliary Experiment Set V2", mafat_rows(4).sample(frac=1, random_state=0))
    arrays["iq_sweep_burst"] = np.asarray(arrays["iq_sweep_burst"], order=order)
    data = pickle.dumps(arrays, protocol)
    path.with_suffix(".pkl").write_bytes(data.replace(b"cnumpy._core.", b"cnumpy.core."))
    framed = Framed(udoppler.read(path.with_suffix(".pkl")), FRAMING)
    samples, bins = framed.gather(framed.covering())
    np.testing.assert_allclose(samples @ [1, 1j], arrays["iq_sweep_burst"].transpose(0, 2, 1), rtol=1e-6)
    np.testing.assert_array_equal(bins, arrays["doppler_burst"])
    assert (framed.next_row >= 0).sum() == 8


@pytest.mark.parametrize(
    "change",
    [("snr_type", "LowSNR"), ("sensor_id", 9), ("date_index", 5), ("geolocation_id", 2), ("target_type", "human"),
     ("track_id", 77), ("segment_id", 3)],
)  # fmt: skip
def test_segments_that_differ_are_not_adjacent(tmp_path, change):
    rows = mafat_rows(1)
    rows.loc[2, change[0]] = change[1]
    framed = Framed(udoppler.read(write_mafat(tmp_path, "Training Set V1", rows)[0]), FRAMING)
    assert framed.next_row.tolist() == [1, -1, -1]


def test_folder_gives_newest_training_sets_and_no_test_set(download):
    ids = udoppler.read(download).table["segment_id"].astype(int)
    assert ids.tolist() == [*range(72), *range(2_000_000, 2_000_072)]


def test_organisers_split_drops_the_twins_of_validation_rows(tmp_path):
    rows = mafat_rows(18, 4)
    write_mafat(tmp_path, "Training Set V1", rows)
    write_mafat(tmp_path, "Auxiliary Synthetic Set V2", rows.assign(segment_id=rows.segment_id + 2_000_000), seed=1)
    training, validation = udoppler.split(tmp_path, "organisers")
    held = set(validation.table["segment_id"].astype(int))
    assert held == set(rows.query("geolocation_id != 3 and segment_id % 6 == 0").segment_id)
    assert set(training.table["segment_id"].astype(int) % 1_000_000) == set(range(72)) - held


def test_a_model_is_drawn_over_a_folder_of_several_sets(download):
    figure = udoppler.plot(download, model=udoppler.train(download, "base-cnn", steps=2))
    assert any(text.get_text().startswith(("✓", "✗")) for axes in figure.axes for text in axes.texts)


def test_submission_has_each_id_in_input_order(download, tmp_path):
    model = udoppler.train(download, "base-cnn", steps=40)
    write_predictions(model, download / "MAFAT RADAR Challenge - Public Test Set V1.csv", tmp_path / "submission.zip")
    table = pd.read_csv(io.BytesIO(zipfile.Path(tmp_path / "submission.zip", "submission.csv").read_bytes()))
    assert list(table) == ["segment_id", "prediction"]
    assert table.segment_id.tolist() == [3, 2, 1, 0]
    assert (table.prediction < 0.2).all()  # the unlabelled rows were written as animals
    assert udoppler.evaluate(model, download / "MAFAT RADAR Challenge - FULL Public Test Set V1.pkl")["auc"] == 1
    with pytest.raises(udoppler.InputError, match=r"holds 4 sets[\s\S]*Training Set V1"):
        model.predict(download)


def test_table_and_pickle_that_disagree_are_refused(tmp_path):
    path, _ = write_mafat(tmp_path, "Training Set V1", mafat_rows(2))
    mafat_rows(2)[:-1].to_csv(path, index=False)
    with pytest.raises(udoppler.InputError, match="5 rows against 6"):
        udoppler.read(path)
    mafat_rows(2)[::-1].to_csv(path, index=False)
    with pytest.raises(udoppler.InputError, match="row 2 is segment 5 against 0"):
        udoppler.read(path)


def test_truncated_and_missing_pickles_are_named(tmp_path):
    path, _ = write_mafat(tmp_path, "Training Set V1", mafat_rows(2))
    path.with_suffix(".pkl").write_bytes(path.with_suffix(".pkl").read_bytes()[:9999])
    with pytest.raises(udoppler.InputError, match=r"V1\.pkl: it is truncated"):
        udoppler.read(path)
    path.with_suffix(".pkl").unlink()
    with pytest.raises(udoppler.InputError, match=r"V1\.pkl is missing"):
        udoppler.read(tmp_path)


def test_pickle_that_names_other_code_is_refused_unrun(tmp_path):
    path, _ = write_mafat(tmp_path, "Training Set V1", mafat_rows(2))

    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path.with_suffix(".pkl").write_bytes(pickle.dumps({"segment_id": Trap()}))
    result = run("inspect", path)
    assert result.returncode == 2
    assert "not a NumPy array constructor" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "ran").exists()


def test_pickle_cannot_pass_bytes_off_as_objects(tmp_path):
    path, arrays = write_mafat(tmp_path, "Training Set V1", mafat_rows(2))

    class UnflaggedObjects:
        def __reduce__(self):
            constructor, arguments, state = np.dtype(object).__reduce__()
            return constructor, arguments, (*state[:-1], 0)

    class Pointers:
        def __reduce__(self):
            return *np.empty(0).__reduce__()[:2], (1, (6,), UnflaggedObjects(), False, bytes(48))

    path.with_suffix(".pkl").write_bytes(pickle.dumps(arrays | {"segment_id": Pointers()}))
    assert set(load_arrays(path.with_suffix(".pkl"))) == {"iq_sweep_burst", "doppler_burst"}
    with pytest.raises(udoppler.InputError, match="not a MAFAT set"):
        udoppler.read(path)


@given(
    array=arrays_of.arrays(
        st.sampled_from(["u1", "<i4", ">i4", "<f4", "<c16", ">c8"]), arrays_of.array_shapes(min_dims=3, min_side=0)
    ),
    protocol=st.integers(3, 5),
    data=st.data(),
)
def test_pickled_numbers_come_back_in_any_layout(tmp_path_factory, array, protocol, data):
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    path = tmp_path_factory.getbasetemp() / "layout.pkl"
    path.write_bytes(pickle.dumps({"numbers": array, "names": np.array(["human", None])}, protocol))
    loaded = load_arrays(path)
    assert list(loaded) == ["numbers"]
    np.testing.assert_array_equal(loaded["numbers"], array, strict=True)

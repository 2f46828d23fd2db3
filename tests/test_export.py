import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import mafat_rows, tone_folder, write_mafat

import udoppler
from udoppler.core.recipe import built_in_recipes
from udoppler.nn.spectrum import BurstSpectrum


@pytest.fixture(scope="module")
def segments(tmp_path_factory):
    return udoppler.read(write_mafat(tmp_path_factory.mktemp("set"), "Training Set V1", mafat_rows(12, 1))[0])


@pytest.mark.parametrize("recipe", built_in_recipes())
def test_onnx_agrees_with_torch(segments, tmp_path, recipe):
    model = udoppler.train(segments, recipe, steps=3, split="none", settings={"batch_size": 4})
    model.export(tmp_path / "a.onnx")
    session, framed = onnxruntime.InferenceSession(tmp_path / "a.onnx"), model.frame(segments)
    for count in (1, 7):
        iq, bins = framed.gather(framed.covering()[:count])
        bins[1::3] = -1
        outputs = session.run(["probabilities", "presence"], {"iq": iq, "doppler_bin": bins})
        for ours, theirs in zip(outputs, model.predictor(iq, bins), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_export_is_small_and_describes_itself(exported):
    session = onnxruntime.InferenceSession(exported)
    card = json.loads(session.get_modelmeta().custom_metadata_map["udoppler"])
    assert [(entry.name, entry.shape) for entry in session.get_inputs()] == [("iq", ["batch", 32, 128, 2])]
    assert (card["format_version"], card["classes"], card["radar"]["pulse_rate_hz"]) == (2, ["animal", "human"], 1600)
    assert exported.stat().st_size < 5e6
    assert b"site-packages" not in exported.read_bytes()


def test_onnx_and_inspect_import_no_torch(exported, unseen):
    code = (
        "import sys, udoppler; model, data = sys.argv[1:]; udoppler.inspect(data); udoppler.load(model).predict(data);"
        "udoppler.load(model).watch(); print(udoppler.evaluate(model, data)['auc'] > 0.9, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, exported, unseen], text=True) == "True False\n"


def test_a_newer_format_is_refused_by_name(exported, tmp_path):
    proto = onnx.load(exported)
    onnx.helper.set_model_props(proto, {"udoppler": '{"format_version": 99}'})
    onnx.save(proto, tmp_path / "future.onnx")
    with pytest.raises(udoppler.InputError, match=r"future\.onnx has format version 99"):
        udoppler.load(tmp_path / "future.onnx")


def test_an_export_that_disagrees_is_not_written(model, tmp_path, monkeypatch):
    prepare = BurstSpectrum.prepare_export
    monkeypatch.setattr(BurstSpectrum, "prepare_export", lambda self: (prepare(self), self.steps.mul_(2)))
    with pytest.raises(udoppler.InputError, match="differs from its source"):
        model.export(tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_int8_is_much_smaller_and_answers_alike(model, exported, unseen, tmp_path):
    model.export(tmp_path / "small.onnx", int8=True)
    assert 2.5 * (tmp_path / "small.onnx").stat().st_size < exported.stat().st_size
    small = udoppler.load(tmp_path / "small.onnx").predict(unseen)["p_human"]
    assert 0 < np.abs(small - model.predict(unseen)["p_human"]).max() < 0.03


def test_long_bursts_do_not_put_their_dft_in_the_file(tmp_path):
    folder = tone_folder(tmp_path / "data", count=2, samples=16384)
    udoppler.train(folder, steps=1, settings={"burst_pulses": 1024, "window_bursts": 16}).export(tmp_path / "a.onnx")
    assert (tmp_path / "a.onnx").stat().st_size < 1e6

"""What an earlier release stored must open with the same predictions. The fixtures are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import udoppler

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", ["model", "model.onnx"])
def test_format_version_1(name):
    folder = FIXTURES / "format-1"
    table = udoppler.load(folder / name).predict(folder / "simulated")
    expected = json.loads((folder / "predictions.json").read_text())
    assert table["predicted"].tolist() == expected["predicted"]
    for column in ("p_animal", "p_human", "presence"):
        np.testing.assert_allclose(table[column], expected[column], atol=1e-4)


@pytest.mark.parametrize("name", ["model", "model.onnx"])
def test_format_version_2(name):
    """An ensemble of both images, on two gates of two receivers. Only the model knows how to read the recording."""
    folder = FIXTURES / "format-2"
    model, recording = udoppler.load(folder / name), folder / "simulated" / "gestures.npy"
    for table, stored in ((model.predict(recording), "predictions.csv"), (model.detect(recording), "events.csv")):
        expected = pd.read_csv(folder / stored)
        pd.testing.assert_frame_equal(table[expected.columns], expected, atol=1e-3, check_dtype=False)

"""What an earlier release stored must open with the same predictions. The fixtures are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest

import udoppler

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize("name", ["model", "model.onnx"])
def test_format_version_1(name):
    table = udoppler.load(FIXTURES / name).predict(FIXTURES / "simulated")
    expected = json.loads((FIXTURES / "predictions.json").read_text())
    assert table["predicted"].tolist() == expected["predicted"]
    for column in ("p_animal", "p_human", "presence"):
        np.testing.assert_allclose(table[column], expected[column], atol=1e-4)

"""An exported model, run by ONNX Runtime."""

import base64
from pathlib import Path

import numpy as np
import onnxruntime

from udoppler.core.arrays import Array
from udoppler.core.card import parse_card
from udoppler.core.errors import InputError

CARD_KEY, TRAINED_ON_KEY = "udoppler", "trained_on"


class OnnxPredictor:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or a live stream would burn a core
        options.log_severity_level = 4
        try:
            # Given bytes, the runtime has no folder, so the file cannot make it read another one as weights.
            self.session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
            metadata = self.session.get_modelmeta().custom_metadata_map
            card_json = metadata[CARD_KEY]
            self.trained_on = np.frombuffer(base64.b64decode(metadata.get(TRAINED_ON_KEY, "")), "<u8")
        except Exception as error:  # the runtime's errors share no other base class
            raise InputError(f"{path} is damaged, or was not written by `udoppler export`. Export it again.") from error
        self.card = parse_card(card_json, path)
        self.input_names = [entry.name for entry in self.session.get_inputs()]

    def __call__(self, samples: Array, body_bins: Array) -> tuple[Array, Array]:
        probabilities, presence = self.session.run(
            None, dict(zip(self.input_names, (samples, body_bins), strict=False))
        )
        return probabilities, presence

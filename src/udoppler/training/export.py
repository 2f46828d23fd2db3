"""One ONNX file, from raw samples to probabilities."""

import base64
import copy
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from udoppler.core.arrays import Array
from udoppler.core.card import Card
from udoppler.core.errors import InputError
from udoppler.core.files import check_replaceable, replacing
from udoppler.core.version import VERSION
from udoppler.nn.classifier import burst_shape, classifiers_of, example_inputs, for_inference
from udoppler.nn.networks.base import Network
from udoppler.nn.spectrum import BurstTransform
from udoppler.runtime.onnx import CARD_KEY, TRAINED_ON_KEY, OnnxPredictor
from udoppler.training.int8 import store_weights_as_int8
from udoppler.training.predictor import TorchPredictor

PRODUCER = "udoppler"
OPSET = 18
TOLERANCE, INT8_TOLERANCE = 1e-3, 0.05


class _Graph(nn.Module):
    def __init__(self, module: nn.Module, window_bursts: int) -> None:
        super().__init__()
        self.module, self.window_bursts = module, window_bursts

    def forward(self, samples: Tensor, body_bins: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if body_bins is None:
            body_bins = torch.full((samples.shape[0], self.window_bursts), -1)
        probabilities, presence = self.module(samples, body_bins)
        return probabilities, presence


def _test_windows(card: Card, count: int) -> tuple[Array, Array]:
    """Noise, with a wandering tone of another strength and speed in each window."""
    noise, body_bins = (tensor.numpy() for tensor in example_inputs(card.front_end, count))
    bursts, bins = noise.reshape(count, *burst_shape(card.front_end)), card.radar.doppler_bins or noise.shape[2]
    strength = np.linspace(1, 9, count).reshape(-1, 1, 1, 1, 1, 1)
    line = np.linspace(-0.3, 0.2, count)[:, None] + 0.03 * np.sin(np.arange(card.framing.window_bursts))
    if card.uses_tracker:
        body_bins[::2] = (line[::2] * bins).round() % bins
    line = line.reshape(count, -1, 1, 1, 1, 1)
    if card.radar.kind == "spectrogram":
        samples = 4 * (bursts + strength * (np.arange(bins) == (line * bins).round() % bins))
    else:
        phase = 2 * np.pi * line * np.arange(bins).reshape(-1, 1, 1, 1) - [0, np.pi / 2]
        samples = 0.01 * (bursts + strength * np.cos(phase)) * [1, not card.radar.directionless]
    return samples.astype(np.float32).reshape(noise.shape), body_bins


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter reports at length on its own internals, and our check of its result is what counts."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            yield
    finally:
        logging.disable(before)


def _as_onnx(module: nn.Module, card: Card) -> onnx.ModelProto:
    """Tracing takes a tenth of the time of torch.export, which a user's network gets because it covers more."""
    graph = _Graph(for_inference(module), card.framing.window_bursts).eval()
    for part in graph.modules():
        if isinstance(part, BurstTransform):
            part.prepare_export()
    inputs, outputs = [card.radar.kind, "doppler_bin"][: 1 + card.uses_tracker], ["probabilities", "presence"]
    examples = example_inputs(card.front_end, 3)[: len(inputs)]
    write = partial(torch.onnx.export, graph, examples, input_names=inputs, output_names=outputs, opset_version=OPSET)
    with _quiet_exporter():
        if all(isinstance(part.network, Network) for part in classifiers_of(module)):
            file: Any = io.BytesIO()
            batched = {name: {0: "batch"} for name in inputs + outputs}
            write(file, dynamic_axes=batched, dynamo=False, do_constant_folding=False)  # or it would store the DFT
            return onnx.load_from_string(file.getvalue())
        try:
            program = write(dynamic_shapes=[{0: torch.export.Dim("batch")}] * len(inputs), verbose=False)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().split("\n")[0]
            raise InputError(f"This model's network cannot be exported to ONNX ({cause}).") from error
    assert program is not None
    proto = program.model_proto
    for entry in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.initializer):
        del entry.metadata_props[:]  # stack traces, with the paths of the exporting machine
    return proto


def export(predictor: TorchPredictor, card: Card, trained_on: Array, out: Path, int8: bool) -> None:
    check_replaceable(out)
    predictor = TorchPredictor(copy.deepcopy(predictor.module), "cpu")  # a GPU rounds more coarsely
    proto = _as_onnx(predictor.module, card)
    for node in proto.graph.node:
        node.ClearField("name")  # long, and of no use
    if int8:
        store_weights_as_int8(proto.graph)
    proto.producer_name, proto.producer_version = PRODUCER, VERSION
    metadata = {
        CARD_KEY: card.exported_json(),
        TRAINED_ON_KEY: base64.b64encode(trained_on.astype("<u8").tobytes()).decode(),
    }
    onnx.helper.set_model_props(proto, metadata)
    with replacing(out) as draft:
        draft.write_bytes(proto.SerializeToString())
        exported = OnnxPredictor(draft)
        for windows in (_test_windows(card, count) for count in (1, 7)):
            gap = max(np.abs(a - b).max() for a, b in zip(exported(*windows), predictor(*windows), strict=True))
            if not gap <= (INT8_TOLERANCE if int8 else TOLERANCE):
                raise InputError(f"The exported model differs from its source by {gap:.2g}, so {out} was not written.")

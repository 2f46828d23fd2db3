"""One ONNX file, from raw samples to probabilities."""

import base64
import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from udoppler.core.arrays import Array
from udoppler.core.card import Card
from udoppler.core.errors import InputError
from udoppler.core.files import check_file_is_ours, replacing
from udoppler.core.version import VERSION
from udoppler.nn.classifier import example_inputs, for_inference
from udoppler.nn.spectrum import BurstTransform
from udoppler.runtime.onnx import CARD_KEY, TRAINED_ON_KEY, OnnxPredictor
from udoppler.training.predictor import TorchPredictor

PRODUCER = "udoppler"
OPSET = 18
TOLERANCE = 1e-3


class _Graph(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, samples: Tensor, body_bins: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if body_bins is None:
            body_bins = torch.full(samples.shape[:2], -1)
        probabilities, presence = self.module(samples, body_bins)
        return probabilities, presence


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter reports at length on its own internals, and our check of its result is what counts."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _test_windows(card: Card, count: int) -> tuple[Array, Array]:
    """Noise, with a wandering tone of another strength and speed in each window."""
    samples, body_bins = (tensor.numpy() for tensor in example_inputs(card.radar, card.framing, count))
    strength, bins = np.linspace(1, 9, count)[:, None], card.radar.doppler_bins or card.framing.burst_samples
    line = np.linspace(-0.3, 0.2, count)[:, None] + 0.03 * np.sin(np.arange(card.framing.window_bursts))
    if card.radar.kind == "spectrogram":
        is_line = np.arange(bins) == (line * bins).round()[..., None] % bins
        return (4 * samples + 4 * strength[..., None] * is_line).astype(np.float32), body_bins
    tone = strength[..., None] * np.exp(2j * np.pi * line[..., None] * np.arange(bins))
    if card.uses_tracker:
        body_bins[::2] = (line[::2] * bins).round() % bins
    return (0.01 * (samples + np.stack([tone.real, tone.imag], -1))).astype(np.float32), body_bins


def export(predictor: TorchPredictor, card: Card, trained_on: Array, out: Path) -> None:
    check_file_is_ours(out, b"\x12\x08" + PRODUCER.encode())  # the producer's name, as protobuf writes it
    predictor = TorchPredictor(copy.deepcopy(predictor.module), torch.device("cpu"))  # a GPU rounds more coarsely
    graph = _Graph(for_inference(predictor.module)).eval()
    for module in graph.modules():
        if isinstance(module, BurstTransform):
            module.prepare_export()
    names = [card.radar.kind, "doppler_bin"][: 1 + card.uses_tracker]
    batch = torch.export.Dim("batch")
    with _quiet_exporter():
        try:
            program = torch.onnx.export(
                graph,
                example_inputs(card.radar, card.framing, 3)[: len(names)],
                input_names=names,
                output_names=["probabilities", "presence"],
                dynamic_shapes=[{0: batch}] * len(names),
                opset_version=OPSET,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().split("\n")[0]
            raise InputError(f"This model's network cannot be exported to ONNX ({cause}).") from error
    assert program is not None
    proto = program.model_proto
    for part in (proto.graph, *proto.graph.node, *proto.graph.value_info, *proto.graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the exporting machine
    proto.producer_name, proto.producer_version = PRODUCER, VERSION
    metadata = {
        CARD_KEY: card.model_dump_json(),
        TRAINED_ON_KEY: base64.b64encode(trained_on.astype("<u8").tobytes()).decode(),
    }
    onnx.helper.set_model_props(proto, metadata)
    with replacing(out) as draft:
        draft.write_bytes(proto.SerializeToString())
        exported = OnnxPredictor(draft)
        for windows in (_test_windows(card, count) for count in (1, 7)):
            gap = max(np.abs(a - b).max() for a, b in zip(exported(*windows), predictor(*windows), strict=True))
            if not gap <= TOLERANCE:
                raise InputError(f"The exported model differs from its source by {gap:.2g}, so {out} was not written.")

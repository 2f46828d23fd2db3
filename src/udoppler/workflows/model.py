"""A trained model, whether it runs on torch or on ONNX Runtime."""

from __future__ import annotations

import html
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path
from udoppler.data.windows import Framed
from udoppler.dsp.align import align
from udoppler.formats.read import read
from udoppler.runtime.batch import decide_rows, score_rows
from udoppler.runtime.watch import Watcher
from udoppler.scoring.calibration import fit_operating_point
from udoppler.scoring.summary import Predictions, figure, headline, may_be_chance
from udoppler.workflows.folder import WEIGHTS, Contents, read_folder, write_folder

if TYPE_CHECKING:
    from udoppler.nn.classifier import OwnNetworks
    from udoppler.training.predictor import TorchPredictor

Data = Dataset | PathLike


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    card: Card
    predictor: Predictor
    trained_on: Array
    held_out: Predictions | None = None
    render_report: Callable[[Card], str | None] | None = None

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    @property
    def validation(self) -> dict[str, Any] | None:
        """The held-out figures, or None where nothing was held out."""
        return self.card.validation

    def frame(self, dataset: Dataset) -> Framed:
        """`dataset` on this model's axes, cut into its windows."""
        return Framed(align(dataset, self.card.radar, self.card.framing.burst_samples), self.card.framing)

    def predict(self, data: Data) -> pd.DataFrame:
        """One row for each input row: its path or segment id, `predicted`, and `p_<class>` for each class.

        A model that was trained with background recordings adds `presence`.
        """
        dataset, card = read(data, labels="ignored", one_set=True), self.card
        probabilities, presence = score_rows(self.predictor, self.frame(dataset))
        keys = dataset.table[dataset.id_column]
        return pd.DataFrame({
            dataset.id_column: keys.astype("int64") if dataset.id_column == "segment_id" else keys,
            "predicted": decide_rows(card, probabilities, presence),
            **{f"p_{name}": column for name, column in zip(card.classes, probabilities.T, strict=True)},
            **({"presence": presence} if card.background else {}),
        })  # fmt: skip

    def watch(self, rate_hz: float | None = None, carrier_hz: float | None = None) -> Watcher:
        """An object to feed a live stream to. By default the stream is at the model's own rate and carrier."""
        radar = self.card.radar
        if rate_hz or carrier_hz:
            rates = {"pulse_rate_hz": rate_hz or radar.pulse_rate_hz, "carrier_hz": carrier_hz or radar.carrier_hz}
            radar = radar.model_copy(update=rates)
        return Watcher(self.predictor, self.card, radar)

    def with_operating_point(self, label: str, false_alarm_rate: float) -> Model:
        """The same model, raising an alarm for `label` at a threshold fitted on its held-out predictions."""
        if self.held_out is None:
            raise InputError("This model has no held-out predictions. Use a model folder, trained with `--split auto`.")
        point = fit_operating_point(self.held_out, label, false_alarm_rate)
        return replace(self, card=self.card.model_copy(update={"operating_point": point}))

    def torch_predictor(self, purpose: str) -> TorchPredictor:
        from udoppler.training.predictor import TorchPredictor

        if not isinstance(self.predictor, TorchPredictor):
            raise InputError(f"An exported .onnx cannot be {purpose}. Use the model folder that it came from.")
        return self.predictor

    def save(self, folder: PathLike) -> None:
        weights = self.torch_predictor("saved as a folder").to_bytes()
        report = self.render_report(self.card) if self.render_report else None
        write_folder(as_path(folder), Contents(self.card, weights, self.held_out, self.trained_on, report))

    def export(self, out: PathLike) -> None:
        """Write one ONNX file, after checking that it agrees with this model."""
        from udoppler.training.export import export

        if as_path(out).suffix.lower() != ".onnx":
            raise InputError(f"{out} does not end in .onnx. Give a name such as model.onnx.")
        export(self.torch_predictor("exported again"), self.card, self.trained_on, as_path(out))

    def layers(self) -> str:
        """Each network's layers, with shapes and parameter counts."""
        from udoppler.nn.classifier import Classifier
        from udoppler.nn.layers import describe_layers

        parts = [part for part in self.torch_predictor("listed").module.modules() if isinstance(part, Classifier)]
        return "\n\n".join(describe_layers(part.network, part.image_shape) for part in parts)

    def facts(self) -> dict[str, str]:
        card, (key, name) = self.card, headline(len(self.classes))
        facts = {
            "recipe": f"{card.recipe_name}, {card.parameters:,} parameters",
            "classes": listing(card.classes, 40),
            "radar": str(card.radar),
            "window": card.framing.describe(card.radar),
            "held out": "nothing, so how well it works was not measured",
        }
        if scores := card.validation:
            facts["held out"] = f"{name} {figure(scores[key], scores['intervals'][key])}, by {scores['held_out_by']}"
            if may_be_chance(scores):
                facts["warning"] = "that cannot be told from guessing"
            if scores.get("folds", 1) > 1:
                first = figure(scores["first_fold"][key])
                facts["folds"] = f"{scores['folds']}; {first} in the first, which every recipe holds out"
        if point := card.operating_point:
            facts["alarm"] = str(point)
        return facts

    def __repr__(self) -> str:
        return "\n".join(f"{name:9} {value}" for name, value in self.facts().items())

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{name}</th><td>{html.escape(value)}</td></tr>" for name, value in self.facts().items())
        return f"<table>{''.join(rows)}</table>"


def load(path: PathLike | Model, network: OwnNetworks = None) -> Model:
    """Open a model folder or an exported .onnx. `network` is needed for a model trained with one of your own."""
    if isinstance(path, Model):
        return path
    path = as_path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a model folder, or an exported .onnx.")
    if path.is_file():
        from udoppler.runtime.onnx import OnnxPredictor

        exported = OnnxPredictor(path)
        return Model(exported.card, exported, exported.trained_on)
    contents = read_folder(path)
    from udoppler.training.predictor import TorchPredictor

    predictor = TorchPredictor.from_bytes(contents.weights, contents.card, network, path / WEIGHTS)
    report = contents.report
    return Model(contents.card, predictor, contents.trained_on, contents.held_out, lambda card: report)

"""A trained model, whether it runs on torch or on ONNX Runtime."""

from __future__ import annotations

import html
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, unknown
from udoppler.core.files import PathLike, as_path
from udoppler.core.text import among
from udoppler.data.windows import Framed
from udoppler.dsp.align import through_front_end
from udoppler.formats.assemble import Labels
from udoppler.formats.read import read
from udoppler.frontend.outside import check_band
from udoppler.runtime.rows import Answers, answer_rows, labels_of
from udoppler.runtime.watch import Watcher
from udoppler.scoring.calibration import fit_least_confidence, fit_operating_point
from udoppler.scoring.events import HeldOutEvents
from udoppler.scoring.summary import Predictions, figure, headline, may_be_chance
from udoppler.workflows.folder import WEIGHTS, Contents, read_folder, write_folder

if TYPE_CHECKING:
    from udoppler.nn.own import OwnNetworks
    from udoppler.training.hardware import Device
    from udoppler.training.predictor import TorchPredictor

Data = Dataset | PathLike


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    card: Card
    predictor: Predictor
    trained_on: Array
    held_out: Predictions | None = None
    held_out_events: HeldOutEvents | None = None
    render_report: Callable[[Card], str | None] | None = None

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    @property
    def validation(self) -> dict[str, Any] | None:
        """The held-out figures, or None where nothing was held out."""
        return self.card.validation

    def read(self, data: Data, labels: Labels = "optional") -> Dataset:
        """Where the data does not say how to read it, it is read as the training data was."""
        return read(data, labels=labels, one_set=True, defaults=self.card.front_end.reading)

    def frame(self, dataset: Dataset) -> Framed:
        """`dataset` on this model's axes, cut into its windows."""
        framed = Framed(through_front_end(dataset, self.card.front_end), self.card.framing)
        check_band(dataset, self.card.front_end)
        return framed

    def answer(self, framed: Framed) -> Answers:
        return answer_rows(self.predictor, self.card, framed)

    def predict(self, data: Data) -> pd.DataFrame:
        """One row for each input row: its path or id, `predicted`, and `p_<class>` for each class.

        A model that was trained with background recordings adds `presence`, and spans add `start` and `end`.
        """
        dataset, card = self.read(data, "ignored"), self.card
        answers, ids = self.answer(self.frame(dataset)), dataset.table[dataset.id_column]
        times = dataset.table[dataset.table.columns.intersection(["start", "end"])]
        return pd.DataFrame({
            dataset.id_column: ids if dataset.id_column == "path" else ids.astype("int64"),
            "predicted": labels_of(card, answers.numbers),
            **{f"p_{name}": column for name, column in zip(card.classes, answers.probabilities.T, strict=True)},
            **({"presence": answers.presence} if card.background else {}),
            **{name: pd.to_numeric(cells.str.replace(",", "."), errors="coerce") for name, cells in times.items()},
        })  # fmt: skip

    def detect(self, data: Data) -> pd.DataFrame:
        """One row for each event: `path`, `label`, `start`, `end`, `confidence`, `peak_s` and `speed_m_s`."""
        from udoppler.workflows.detect import detect

        return detect(self, data)

    def watch(self, rate_hz: float | None = None, carrier_hz: float | None = None) -> Watcher:
        """An object to feed a live stream to. By default the stream is at the model's own rate and carrier."""
        if not all(0 < value < 1e15 for value in (rate_hz, carrier_hz) if value is not None):
            raise InputError("The rate and the carrier must be above zero, in Hz.")
        radar = self.card.radar
        rates = {"pulse_rate_hz": rate_hz or radar.pulse_rate_hz, "carrier_hz": carrier_hz or radar.carrier_hz}
        return Watcher(self.predictor, self.card, radar.model_copy(update=rates))

    def with_operating_point(self, label: str, false_alarm_rate: float) -> Model:
        """The same model, raising an alarm for `label` at a threshold fitted on its held-out predictions."""
        if self.held_out is None:
            raise InputError("This model has no held-out predictions. Use a model folder whose training held some out.")
        point = fit_operating_point(self.held_out, label, false_alarm_rate)
        return replace(self, card=self.card.model_copy(update={"operating_point": point}))

    def with_false_alarms_per_hour(self, per_hour: float, label: str | None = None) -> Model:
        """The same model, reporting only events sure enough for that rate: of `label`, or of all classes together."""
        labels = self.classes if label is None else among(self.classes, [label])
        if not labels:
            raise unknown("class", str(label), self.classes)
        if self.held_out_events is None:
            raise InputError(
                "This model's held-out recordings have too little empty time to know its false alarms an hour. "
                "Train with long recordings in which targets come and go, or with background recordings."
            )
        rule, least = self.card.event_rule, fit_least_confidence(self.held_out_events, labels, per_hour)
        rule = rule.model_copy(update={"least_confidence": rule.least_confidence | dict.fromkeys(labels, least)})
        return replace(self, card=self.card.model_copy(update={"event_rule": rule}))

    def torch_predictor(self, purpose: str) -> TorchPredictor:
        from udoppler.training.predictor import TorchPredictor

        if not isinstance(self.predictor, TorchPredictor):
            raise InputError(f"An exported .onnx cannot be {purpose}. Use the model folder that it came from.")
        return self.predictor

    def save(self, folder: PathLike) -> None:
        weights = self.torch_predictor("saved as a folder").to_bytes()
        report = self.render_report(self.card) if self.render_report else None
        contents = Contents(self.card, weights, self.held_out, self.held_out_events, self.trained_on, report)
        write_folder(as_path(folder), contents)

    def export(self, out: PathLike, int8: bool = False) -> None:
        """Write one ONNX file, after checking that it agrees with this model. `int8` makes it smaller."""
        from udoppler.training.export import export

        if as_path(out).suffix.lower() != ".onnx":
            raise InputError(f"{out} does not end in .onnx. Give a name such as model.onnx.")
        export(self.torch_predictor("exported again"), self.card, self.trained_on, as_path(out), int8)

    def layers(self) -> str:
        """Each network's layers, with shapes and parameter counts. Networks that are alike are listed once."""
        from udoppler.nn.classifier import classifiers_of
        from udoppler.nn.layers import describe_layers

        parts = classifiers_of(self.torch_predictor("listed").module)
        texts = Counter(describe_layers(part.network, part.image_shape) for part in parts)
        return "\n\n".join((f"{count} networks, each:\n" if count > 1 else "") + text for text, count in texts.items())

    def facts(self) -> dict[str, str]:
        card, (key, name), scores = self.card, headline(len(self.classes)), self.card.validation
        facts = {"held out": "nothing, so how well it works was not measured"}
        if scores:
            facts = {"held out": f"{name} {figure(scores[key], scores['intervals'][key])}, by {scores['held_out_by']}"}
            if expected := scores.get("expected"):
                facts = {"expected": f"{name} {expected[0]:.3f} to {expected[1]:.3f} {scores['expected_for']}"} | facts
            if may_be_chance(scores):
                facts["warning"] = "that cannot be told from guessing"
            if scores.get("folds", 1) > 1:
                first = figure(scores["first_fold"][key])
                facts["folds"] = f"{scores['folds']}; {first} in the first, which every recipe holds out"
        facts |= {
            "recipe": f"{card.recipe_name}, {card.parameters:,} parameters",
            "classes": listing(card.classes, 40),
            "radar": str(card.radar),
            **card.front_end.facts(),
        }
        return facts | ({"alarm": str(card.operating_point)} if card.operating_point else {})

    def __repr__(self) -> str:
        return in_columns(self.facts())

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{name}</th><td>{html.escape(value)}</td></tr>" for name, value in self.facts().items())
        return f"<table>{''.join(rows)}</table>"


def in_columns(facts: dict[str, Any]) -> str:
    indent = " " * (max(map(len, facts)) + 2)
    lines = (name.ljust(len(indent)) + str(value) for name, value in facts.items())
    return "\n".join(textwrap.fill(line, 118, subsequent_indent=indent, break_on_hyphens=False) for line in lines)


def load(path: PathLike | Model, network: OwnNetworks = None, device: Device = None) -> Model:
    """Open a model folder or an exported .onnx. `network` is needed for a model trained with one of your own."""
    if isinstance(path, Model):
        return path
    path = as_path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a model folder, or an exported .onnx.")
    if path.is_file():
        from udoppler.runtime.onnx import OnnxPredictor

        if device is not None and str(device).lower() != "cpu":
            raise InputError(f"{path} is an export, which runs on the CPU. For {device}, give the model folder.")
        exported = OnnxPredictor(path)
        return Model(exported.card, exported, exported.trained_on)
    contents = read_folder(path)
    from udoppler.training.predictor import TorchPredictor

    predictor = TorchPredictor.from_bytes(contents.weights, contents.card, network, path / WEIGHTS, device)
    report = contents.report
    return Model(
        contents.card, predictor, contents.trained_on, contents.held_out, contents.held_out_events, lambda card: report
    )

"""The model card: all that is stored about a model but its weights, and the `Predictor` protocol."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import Field, ValidationError, model_validator

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing
from udoppler.core.front_end import Framing, FrontEnd
from udoppler.core.migration import from_version_1
from udoppler.core.radar import Positive, Radar, Record
from udoppler.core.recipe import Flip, Recipe
from udoppler.core.text import plain_spelling

FORMAT_VERSION = 2
MAX_CLASSES = 200
CLEAR_PRESENCE = 0.35  # the usual threshold: below a half, because training weighs an empty window twice
REPEATED_IN_EXPORTS = ("radar", "framing")  # so that a program with no udoppler finds the input's shape at the top

BlendMethod = Literal["mean", "weighted", "logistic"]
Share = Annotated[float, Field(ge=0, le=1)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Single(Record):
    """One network: what was asked for, and what was settled on the data."""

    recipe: Recipe
    image: int = Field(default=0, ge=0)  # its place in the front end's `images`
    flips: tuple[Flip, ...] = ()  # that keep the label
    labelled_flips: tuple[Flip, ...] = ()
    presence: Literal["learnt", "test", "lenient test"] = "test"
    temperature: Positive = 1.0

    def singles(self) -> Iterator[Single]:
        yield self


class Blend(Record):
    """Members combined by a weighted mean of probabilities, or for `logistic` of log-probabilities."""

    method: BlendMethod
    members: list[Single | Blend] = Field(min_length=1)
    weights: list[Finite]
    bias: list[Finite] = Field(default=[])

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if len(self.weights) != len(self.members):
            raise ValueError("there must be one weight for each member")
        return self

    def singles(self) -> Iterator[Single]:
        for member in self.members:
            yield from member.singles()


def learns_presence(part: Single | Blend) -> bool:
    return any(single.presence == "learnt" for single in part.singles())


class OperatingPoint(Record):
    """Raise an alarm for `label` when its probability is above `threshold`."""

    label: str
    false_alarm_rate: Share
    threshold: Share
    detection_rate: float
    detection_interval: tuple[float, float]

    def __str__(self) -> str:
        low, high = self.detection_interval
        return (
            f"{self.label} above {self.threshold:.3f} gives at most {100 * self.false_alarm_rate:g}% false alarms, "
            f"and detects {self.detection_rate:.1%} ({low:.1%} to {high:.1%}) of held-out rows"
        )


class EventRule(Record):
    """How window scores become events. docs/events.md explains each setting."""

    hop_bursts: int = Field(ge=1)
    needs_motion: bool = False
    brief_classes: tuple[str, ...] = ()
    depth_db: Positive = 20.0
    gap_bursts: int = Field(default=4, ge=1, le=1 << 16)
    quietest_db: Finite = 0.0
    least_confidence: dict[str, Share] = Field(default={})


class CurvePoint(Record):
    step: int
    loss: float
    held_out_loss: float | None = None


class DataFacts(Record):
    name: str = ""
    rows: int = 0
    fingerprint: str = ""
    sites: list[str] = Field(default=[])  # of all that it learnt from, through a starting model or a member too


class Training(Record):
    """Where a model came from."""

    data: DataFacts = Field(default_factory=DataFacts)
    versions: dict[str, str] = Field(default={})
    seed: int | None = None
    seconds: float = 0.0
    steps: int = 0
    windows_seen: int = 0
    windows_in_a_pass: int = 0
    step_s: float = 0.0  # spent in steps,
    network_s: float = 0.0  # and of that, in the network and its optimizer
    refitted: bool = False
    first_learning_rate: Positive | None = None  # so that adapting twice does not slow down twice
    curves: list[list[CurvePoint]] = Field(default=[])
    risks: list[str] = Field(default=[])


class Card(Record):
    format_version: int = FORMAT_VERSION
    classes: list[str] = Field(min_length=2, max_length=MAX_CLASSES)
    front_end: FrontEnd
    blueprint: Single | Blend
    uses_tracker: bool = False
    background: str | None = None
    presence_threshold: Share = CLEAR_PRESENCE
    row_pooling: Literal["by presence", "mean", "mean, never empty"] = "by presence"
    operating_point: OperatingPoint | None = None
    event_rule: EventRule
    parameters: int = 0
    validation: dict[str, Any] | None = None
    training: Training = Field(default_factory=Training)

    @model_validator(mode="after")
    def _names_only_what_it_has(self) -> Self:
        rule, point = self.event_rule, self.operating_point
        named = {*rule.brief_classes, *rule.least_confidence, *([point.label] if point else [])}
        if strangers := sorted(named - set(self.classes)):
            raise ValueError(f"it sets a rule for {listing(strangers)}, and its classes are {listing(self.classes)}")
        if len(set(map(plain_spelling, self.classes))) < len(self.classes):
            raise ValueError("it names a class twice")
        if any(single.image >= len(self.front_end.images) for single in self.blueprint.singles()):
            raise ValueError("a network names an image that the front end lacks")
        if rule.hop_bursts > self.framing.window_bursts:
            raise ValueError("hop_bursts is longer than a window")
        return self

    @property
    def radar(self) -> Radar:
        return self.front_end.radar

    @property
    def framing(self) -> Framing:
        return self.front_end.framing

    @property
    def empty_label(self) -> str:
        """The answer when nothing is there, spelt as the data spelt it."""
        return self.background or next((name for name in self.classes if name.casefold() == "empty"), "empty")

    @property
    def recipe_name(self) -> str:
        names = [single.recipe.name for single in self.blueprint.singles()]
        method = self.blueprint.method if isinstance(self.blueprint, Blend) else ""
        return listing(dict.fromkeys(names), 4) + (f" ({method} of {len(names)} networks)" if method else "")

    def exported_json(self) -> str:
        values = self.model_dump(mode="json")
        return json.dumps(values | {key: values["front_end"][key] for key in REPEATED_IN_EXPORTS})


def parse_card(text: str | bytes, source: object) -> Card:
    try:
        values = json.loads(text)
        version = int(values["format_version"])
        if version <= FORMAT_VERSION:
            values = from_version_1(values) if version == 1 else values
            return Card.model_validate({key: values[key] for key in values if key not in REPEATED_IN_EXPORTS})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]))
        raise InputError(f"{source} is damaged ({cause}). Correct that, restore it, or train again.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{source} is damaged, or is not a udoppler model. Restore it, or train again.") from error
    raise InputError(
        f"{source} has format version {version}, and this udoppler reads up to {FORMAT_VERSION}. Upgrade udoppler."
    )


class Predictor(Protocol):
    def __call__(self, samples: Array, body_bins: Array) -> tuple[Array, Array]:
        """Probabilities (window, class) and presence (window,).

        `samples` is float32 (window, *framing.input_shape).
        `body_bins` is int64 (window, burst): a tracker's estimate of the body's Doppler bin, or -1.
        """

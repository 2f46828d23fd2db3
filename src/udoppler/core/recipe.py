"""Recipes: what the user asks of a training, read from TOML. What is measured goes into the front end."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from udoppler.core.console import log
from udoppler.core.errors import InputError, invalid, unknown
from udoppler.core.files import PathLike, as_path
from udoppler.core.radar import Positive, Record

Flip = Literal["doppler", "time", "both"]
ALL_FLIPS: tuple[Flip, ...] = ("doppler", "time", "both")
PARTS = ("feature", "network")
RETIRED = ("capture_graph",)  # a stored recipe may still name these


def _as_list(everything: object) -> BeforeValidator:
    """Let a list setting be written as `all`, `none`, one value, or values with commas between."""

    def expand(value: object) -> object:
        if isinstance(value, str):
            return {"all": everything, "none": []}.get(value, [part.strip() for part in value.strip("[]").split(",")])
        return [value] if isinstance(value, int) else value

    return BeforeValidator(expand)


class Recipe(Record):
    """docs/recipes.md describes each setting. `feature` and `network` hold a `name` and that part's options."""

    name: str = "custom"
    feature: dict[str, Any] = Field(default={"name": "spectrogram"})
    network: dict[str, Any] = Field(default={"name": "base-cnn"})
    augment: dict[str, Annotated[float, Field(ge=0, le=2)]] = Field(default={})
    burst_pulses: int | None = Field(default=None, ge=16, le=4096)
    window_bursts: int | None = Field(default=None, ge=8, le=2048)
    shifts: Annotated[Literal["all"] | tuple[Annotated[int, Field(ge=0)], ...], _as_list("all")] = ()
    flips: Annotated[tuple[Flip, ...], _as_list(ALL_FLIPS)] = ()
    average_flips: bool = False
    labelled_flips: Annotated[tuple[Flip, ...], _as_list(ALL_FLIPS)] = ()
    auxiliary: bool = False
    sampling: Literal["uniform", "balanced"] = "uniform"
    learn_presence: bool = False
    batch_size: int = Field(default=32, ge=2, le=65536)
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: Positive = 1e-3
    schedule: Literal["constant", "anneal", "average"] = "constant"
    weight_decay: float = Field(default=0, ge=0)
    label_smoothing: float = Field(default=0, ge=0, lt=1)
    epochs: Positive | None = None
    fewest_steps: int = Field(default=1, ge=1)
    minutes: Positive | None = None
    refit: bool = False
    cross_validate: bool = False
    calibrate: bool = False
    members: int = Field(default=1, ge=1, le=64)
    ensemble: Literal["bagging", "boosting"] = "bagging"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    checkpoint_s: Positive = 10

    def with_settings(self, settings: Mapping[str, Any], source: object = "settings") -> Recipe:
        """A copy with some values replaced. A dotted key, such as `network.kernel`, sets one option of a part."""
        values = self.model_dump()
        for key, value in settings.items():
            if key in RETIRED:
                log.warning("%s: `%s` no longer does anything, and can be removed.", source, key)
                continue
            section, dot, option = key.partition(".")
            if key in PARTS and isinstance(value, str):
                value = {"name": value}
            if dot and isinstance(values.get(section), dict):
                key, value = section, {option: value}
            if isinstance(values.get(key), dict) and isinstance(value, dict):
                same_part = value.get("name", values[key].get("name")) == values[key].get("name")
                value = (values[key] if same_part else {}) | value
            values[key] = value
        try:
            return Recipe.model_validate(values)
        except ValidationError as error:
            raise invalid(source, error, Recipe.model_fields) from error


def built_in_recipes() -> dict[str, Path]:
    folder = Path(str(resources.files("udoppler") / "recipes"))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} could not be read: {error}. Save it as UTF-8 TOML.") from error


def load_recipe(recipe: Recipe | PathLike, settings: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe by name, or a TOML file, which may start from a built-in one with `extends`."""
    if not isinstance(recipe, Recipe):
        known = built_in_recipes()
        path = known.get(str(recipe), as_path(recipe))
        if not path.is_file():
            raise unknown("recipe", str(recipe), known)
        values = read_toml(path)
        parent = values.pop("extends", None)
        if parent is not None and str(parent) not in known:
            raise unknown("recipe to extend", str(parent), known)
        recipe = (load_recipe(parent) if parent else Recipe()).with_settings({"name": path.stem} | values, path)
    return recipe.with_settings(settings or {})

"""`train` and `split`."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from udoppler.core.card import MAX_CLASSES
from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path
from udoppler.core.recipe import Recipe, load_recipe
from udoppler.core.version import VERSION
from udoppler.data.splits import choose_split
from udoppler.data.windows import Framed
from udoppler.dsp.align import through_front_end
from udoppler.formats.read import read
from udoppler.frontend.fit import fit_front_end
from udoppler.frontend.lessons import find_lessons, whole_rows
from udoppler.frontend.survey import survey
from udoppler.workflows.findings import find_confounds, find_receiver_faults
from udoppler.workflows.folder import check_writable
from udoppler.workflows.model import Data, Model, in_columns, load

if TYPE_CHECKING:
    from udoppler.core.card import Card
    from udoppler.nn.own import OwnNetwork
    from udoppler.training.hardware import Device
    from udoppler.training.outcome import Outcome
    from udoppler.training.task import Task

DEFAULT_MINUTES = 5.0
FINISH_S, REPORT_S, FINISH_S_A_CLASS = 1.0, 2.5, 0.03  # kept back from `minutes`: to summarise and save, and to draw
SEARCH_SHARE, LONGEST_SEARCH_S = 0.06, 30.0  # kept back to search held-out recordings for events
MOST_WARNINGS = 4


def split(data: Data, by: str = "auto") -> tuple[Dataset, Dataset]:
    """Training and validation rows that share no person, file, sample or synthetic twin."""
    chosen = choose_split(read(data, labels="required"), by)
    log.info(chosen.reason)
    return chosen.dataset[chosen.first.training], chosen.dataset[chosen.first.held_out]


def train(
    data: Data,
    recipe: Recipe | PathLike | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    split: str = "auto",
    settings: Mapping[str, Any] | None = None,
    network: OwnNetwork | None = None,
    start_from: Model | PathLike | None = None,
    out: PathLike | None = None,
    device: Device = None,
    started: float | None = None,
) -> Model:
    """Train, validate and, given `out`, keep checkpoints and save there.

    `settings` overrides values of the recipe. `network` is your own module, or a function that builds one from
    the image shape and the number of outputs. `minutes` counts from `started`, a `time.monotonic`, or from now.
    """
    started, folder = time.monotonic() if started is None else started, None if out is None else as_path(out)
    _check_options(minutes, steps, seed, is_adapting_with_recipe=start_from is not None and recipe is not None)
    if folder:
        check_writable(folder)
    settings = {**({"network": "own"} if network is not None else {}), **(settings or {})}
    asked = load_recipe(recipe or "default", settings)
    parent = None if start_from is None else load(start_from, network, "cpu")
    dataset = read(data, labels="required", defaults=parent.card.front_end.reading if parent else None)
    _check_classes(dataset)
    findings = [*find_confounds(dataset), *find_receiver_faults(dataset)]

    from udoppler.training.adapt import Origin
    from udoppler.training.budget import Budget
    from udoppler.training.checkpoint import Checkpoints
    from udoppler.training.design import can_learn_presence, usable_rows, with_images
    from udoppler.training.fit import train_members
    from udoppler.training.outcome import conclude
    from udoppler.training.predictor import TorchPredictor
    from udoppler.training.processes import Processes
    from udoppler.training.task import Task

    processes = Processes.join(device)
    origin = Origin(parent.card, parent.torch_predictor("adapted").module, dataset) if parent else None
    asked = origin.recipe(settings) if origin else asked
    seen = survey(dataset)
    front_end = origin.front_end() if origin else fit_front_end(dataset, asked, seen)
    learns_presence = origin.singles[0].presence == "learnt" if origin else can_learn_presence(asked)
    chosen = choose_split(through_front_end(dataset, front_end), split)
    if parent:
        chosen = chosen.without(chosen.dataset.is_among(parent.trained_on))
    Framed(chosen.dataset, front_end.framing)  # refuses every short recording at once
    finds_targets = front_end.framing.centres_short_rows and asked.shifts == "all"
    lessons = find_lessons(chosen.dataset, front_end.framing, seen) if finds_targets else whole_rows(chosen.dataset)
    lessons = lessons.where(usable_rows(lessons.rows, asked, learns_presence))
    taught = lessons.rows[chosen.first.training[lessons.source_row]]
    if missing := set(dataset.classes) - set(taught.classes):
        raise InputError(f"The rows that this recipe trains on hold no {listing(missing)}. Set auxiliary=true.")
    if not origin:
        front_end = with_images(front_end, asked, Framed(taught, front_end.framing))
    if processes.is_first:
        likeliest = front_end.model_copy(update={"images": front_end.images[:1]})
        log.info("%r\n%s", dataset, in_columns(likeliest.facts() | {"split": chosen.reason}))
        for finding in findings[:MOST_WARNINGS]:
            log.warning("Warning: %s", finding.text)

    classes = origin.classes if origin else dataset.classes
    limit_s = math.inf if steps else 60 * (minutes or asked.minutes or (math.inf if asked.epochs else DEFAULT_MINUTES))
    deadline = started + limit_s - FINISH_S - REPORT_S * bool(folder) - FINISH_S_A_CLASS * len(classes)
    searches = bool(dataset.radar.samples_per_s and (lessons.brief_classes or lessons.rows.is_background.any()))
    search_s = min(SEARCH_SHARE * limit_s, LONGEST_SEARCH_S) * searches
    budget = Budget(steps or math.inf, started, deadline - search_s)
    checkpoints = Checkpoints(folder, every_s=asked.checkpoint_s, writes=processes.is_first)
    task = Task(chosen, lessons, front_end, asked, classes, budget, seed, processes, checkpoints, network, origin)
    checkpoints.identity = _identity(task, [minutes, steps, split])
    outcome = conclude(task, train_members(task), seen, list(map(str, findings)), started, deadline)

    trained_on = np.union1d(outcome.trained_on, parent.trained_on if parent else outcome.trained_on)
    predictor, report = TorchPredictor(outcome.module, processes.device), partial(_report, task, outcome)
    model = Model(outcome.card, predictor, trained_on, outcome.held_out, outcome.held_out_events, report)
    if folder and processes.is_first:
        model.save(folder)
    checkpoints.discard()
    processes.agree(0)  # the others wait until the model is saved
    return model


def _check_options(minutes: float | None, steps: int | None, seed: int, is_adapting_with_recipe: bool) -> None:
    if minutes is not None and steps is not None:
        raise InputError("Give `minutes` or `steps`, not both.")
    if not (minutes is None or 0 < minutes < math.inf) or (steps is not None and steps < 1) or not 0 <= seed < 2**32:
        raise InputError("`minutes` and `steps` must be above zero, and `seed` from 0 to 4294967295.")
    if is_adapting_with_recipe:
        raise InputError("A model that is adapted keeps its recipe. Leave out `recipe`, and change values by `set`.")


def _check_classes(dataset: Dataset) -> None:
    if not 2 <= len(dataset.classes) <= MAX_CLASSES:
        raise InputError(
            f"{dataset.source} has {len(dataset.classes)} class{'es' * (len(dataset.classes) != 1)} "
            f"({listing(dataset.classes, 4)}), and training takes from 2 to {MAX_CLASSES}. Check its labels, "
            "or add recordings of another class."
        )


def _identity(task: Task, options: list[Any]) -> dict[str, str]:
    """What must be unchanged for a run to resume."""
    dataset = task.dataset
    return {
        "data": json.dumps([dataset.fingerprint, dataset.symmetric, dataset.background, dataset.reading.given]),
        "recipe": task.recipe.model_dump_json(exclude={"checkpoint_s"}) + task.front_end.model_dump_json(),
        "options": json.dumps([*options, task.seed, task.processes.count, VERSION]),
        "starting model": task.origin.card.model_dump_json() if task.origin else "",
    }


def _report(task: Task, outcome: Outcome, card: Card) -> str:
    from udoppler.report.page import Subject, render_page
    from udoppler.training.predictor import TorchPredictor

    if outcome.held_out is None or card.validation is None:
        return render_page(card, None)
    rows = Framed(task.dataset[outcome.held_out_rows], card.framing)
    explainer = TorchPredictor(outcome.explainer, task.processes.device)
    return render_page(card, Subject(outcome.held_out, card.validation, rows, explainer, outcome.in_first_fold))

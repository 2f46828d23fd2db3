"""`train` and `split`."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path
from udoppler.core.recipe import Recipe, load_recipe
from udoppler.core.version import VERSION
from udoppler.data.framing import choose_framing
from udoppler.data.splits import choose_split
from udoppler.formats.read import read
from udoppler.scoring.summary import Predictions
from udoppler.workflows.evaluate import held_out_table, report_on_held_out
from udoppler.workflows.findings import find_confounds
from udoppler.workflows.folder import check_writable
from udoppler.workflows.model import Data, Model, load
from udoppler.workflows.provenance import provenance, validation_facts

if TYPE_CHECKING:
    from udoppler.nn.classifier import OwnNetwork
    from udoppler.training.budget import Budget

DEFAULT_MINUTES = 5.0
MAX_CLASSES = 200
FINISH_S, REPORT_S = 1.5, 5.0  # kept back from `minutes`, to summarise and save, and to draw the report


def split(data: Data, by: str = "auto") -> tuple[Dataset, Dataset]:
    """Training and validation rows that share no person, file, sample or synthetic twin."""
    dataset = read(data, labels="required")
    chosen = choose_split(dataset, by)
    log.info(chosen.reason)
    return dataset[chosen.training], dataset[chosen.validation]


def _check_classes(dataset: Dataset) -> None:
    if not 2 <= len(dataset.classes) <= MAX_CLASSES:
        raise InputError(
            f"{dataset.source} has {len(dataset.classes)} class{'es' * (len(dataset.classes) != 1)} "
            f"({listing(dataset.classes, 4)}), and training takes from 2 to {MAX_CLASSES}. Check its labels, "
            "or add recordings of another class."
        )


def _budget(recipe: Recipe, minutes: float | None, steps: int | None, started: float, saves: bool) -> Budget:
    from udoppler.training.budget import Budget

    if steps is not None:
        return Budget(steps=steps)
    minutes = minutes or recipe.minutes or (math.inf if recipe.epochs else DEFAULT_MINUTES)
    return Budget(started=started, deadline=started + 60 * minutes - FINISH_S - REPORT_S * saves)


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
    started: float | None = None,
) -> Model:
    """Train, validate and, given `out`, keep checkpoints and save there.

    `settings` overrides values of the recipe. `network` is your own module, or a function that builds one from
    the image shape and the number of outputs. `minutes` counts from `started`, a `time.monotonic`, or from now.
    """
    started = time.monotonic() if started is None else started
    if minutes is not None and steps is not None:
        raise InputError("Give `minutes` or `steps`, not both.")
    if not (minutes is None or 0 < minutes < math.inf) or (steps is not None and steps < 1) or not 0 <= seed < 2**32:
        raise InputError("`minutes` and `steps` must be above zero, and `seed` from 0 to 4294967295.")
    if start_from is not None and recipe is not None:
        raise InputError(
            "A model that is adapted keeps its own recipe. Leave out `recipe`, and change values by `set`."
        )
    if out is not None:
        check_writable(as_path(out))
    settings = {**({"network": "own"} if network is not None else {}), **(settings or {})}
    chosen_recipe = load_recipe(recipe or "default", settings)
    dataset = read(data, labels="required")
    _check_classes(dataset)

    from udoppler.training.adapt import Origin
    from udoppler.training.checkpoint import Checkpoints
    from udoppler.training.fit import Plan, accelerator, fit
    from udoppler.training.predictor import TorchPredictor

    origin, seen_before, earlier_sites = None, np.empty(0, np.uint64), list[str]()
    if start_from is not None:
        parent = load(start_from, network)
        origin, seen_before = Origin(parent.card, parent.torch_predictor("adapted").module), parent.trained_on
        chosen_recipe, earlier_sites = origin.recipe(dataset, settings), parent.card.known_sites
        dataset = parent.frame(dataset).dataset
    framing = origin.card.framing if origin else choose_framing(dataset, chosen_recipe)
    chosen = choose_split(dataset, split).without(np.isin(dataset.layout["content"], seen_before))
    findings, processes = find_confounds(dataset), accelerator()
    if processes.is_main_process:
        log.info("%r\nWindow: %s.\n%s", dataset, framing.describe(dataset.radar), chosen.reason)
        for finding in findings[:3]:
            log.warning("Warning: %s", finding.text)

    checkpoints = None
    if out is not None:
        identity = {
            "data": json.dumps(
                [dataset.fingerprint, dataset.radar.model_dump(), dataset.symmetric, dataset.background]
            ),
            "recipe": chosen_recipe.model_dump_json(exclude={"checkpoint_s"}),
            "options": json.dumps([minutes, steps, seed, split, processes.num_processes, VERSION]),
            "starting model": origin.card.model_dump_json() if origin else "",
        }
        checkpoints = Checkpoints(as_path(out), identity, chosen_recipe.checkpoint_s, processes.is_main_process)
    budget = _budget(chosen_recipe, minutes, steps, started, saves=out is not None)
    fitted = fit(Plan(dataset, chosen, chosen_recipe, framing, budget, seed, network, origin, checkpoints), processes)

    rows, classes = dataset[fitted.held_out_rows], fitted.card.classes
    held_out = Predictions(held_out_table(rows), fitted.probabilities, classes, balanced=True) if len(rows) else None
    facts = fitted.card.training | provenance(dataset, earlier_sites, started)
    facts |= {"seed": seed, "risks": [str(finding) for finding in findings]}
    facts["first_learning_rate"] = origin.first_learning_rate if origin else chosen_recipe.learning_rate
    in_first_fold = chosen.validation[fitted.held_out_rows]
    validation = held_out and validation_facts(held_out, chosen, fitted.folds, in_first_fold, earlier_sites)
    card = fitted.card.model_copy(update={"validation": validation, "training": facts})
    trained_on = np.union1d(seen_before, fitted.trained_on)
    scored = TorchPredictor(fitted.scored, processes.device)
    report = partial(report_on_held_out, held_out, rows, scored, in_first_fold)
    model = Model(card, TorchPredictor(fitted.module, processes.device), trained_on, held_out, report)
    if checkpoints and out is not None:
        if processes.is_main_process:
            model.save(out)
        checkpoints.discard()
        processes.wait_for_everyone()
    return model

"""`compare`: the whole ladder within one time budget, as one table and one chart."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.files import PathLike, as_path, check_folder_is_ours, replacing
from udoppler.core.recipe import Recipe, load_recipe
from udoppler.core.text import class_numbers, to_csv
from udoppler.data.groups import independent_units
from udoppler.data.splits import PRESET, choose_split
from udoppler.data.windows import Framed
from udoppler.dsp.align import through_front_end
from udoppler.formats.read import read
from udoppler.frontend.fit import fit_front_end
from udoppler.scoring.blending import combine, cross_fitted, fit_weights
from udoppler.scoring.metrics import interval
from udoppler.scoring.summary import Predictions, headline, scored_table
from udoppler.workflows.ensemble import METHODS, shared_held_out
from udoppler.workflows.folder import read_folder
from udoppler.workflows.ladder import PUBLISHED, RUNGS, Rung
from udoppler.workflows.model import Data
from udoppler.workflows.train import train

STATE, TABLES, CHART, MODELS = "compare.json", ("table.md", "table.csv"), "chart.png", "models"
TRAINING_SAMPLE_WINDOWS = 256
PROBE_WINDOWS = 8
LEAST_LEARNT = 0.2  # of the way from chance to a perfect score, on its own training rows
SHORTEST_RUNG_S, OVERHEAD_S = 2.0, 1.5


class _Study:
    def __init__(self, dataset: Dataset, test: Dataset | None, out: Path, seed: int, device: str | None) -> None:
        self.dataset, self.out, self.seed, self.device = dataset, out, seed, device
        self.split = PRESET if dataset.layout["is_preset_validation"].any() else "auto"
        self.front_end = fit_front_end(dataset, Recipe())
        self.framing, chosen = (
            self.front_end.framing,
            choose_split(through_front_end(dataset, self.front_end), self.split),
        )
        in_main = chosen.first.training & ~chosen.dataset.layout["is_extra"] & ~chosen.dataset.is_background
        rows = np.random.default_rng(0).permutation(np.flatnonzero(in_main))
        windows_a_row = len(Framed(chosen.dataset, self.framing).covering()) / len(chosen.dataset)
        self.sets = {"training": chosen.dataset[rows[: max(round(TRAINING_SAMPLE_WINDOWS / windows_a_row), 32)]]}
        if test is not None:
            is_known = class_numbers(test.table["label"], dataset.classes) >= 0
            fresh = test[is_known & ~test.layout["content"].isin(dataset.layout["content"])]
            if not len(fresh):
                raise InputError(f"{test.source} holds no recording of these classes that is not in the training data.")
            self.sets["test"] = through_front_end(fresh, self.front_end)
        identity = [dataset.fingerprint, test and test.fingerprint, seed]
        self.state: dict[str, Any] = {"identity": identity, "rungs": {}}
        if (out / STATE).exists():
            self.state = json.loads((out / STATE).read_text())
            if self.state.get("identity") != identity:
                raise InputError(f"{out} holds a comparison on other data or with another seed. Choose another folder.")
            log.info("Resuming: %d rungs are done.", len(self.state["rungs"]))

    def settings(self, rung: Rung) -> dict[str, Any]:
        """The published shifts are quarters of a window, whatever its length."""
        shifts = [shift * self.framing.window_bursts // 32 for shift in rung.settings.get("shifts", [])]
        return rung.settings | ({"shifts": shifts} if shifts else {})

    def scoring_s(self, recipe_name: str) -> float:
        """How long one network of this recipe takes to score the sets, from timing an untrained one."""
        from udoppler.nn.classifier import example_inputs
        from udoppler.training.predictor import TorchPredictor
        from udoppler.workflows.layers import untrained

        network = untrained(load_recipe(recipe_name), len(self.dataset.classes), self.front_end, self.dataset.symmetric)
        predictor = TorchPredictor(network, self.device)
        inputs = [tensor.numpy() for tensor in example_inputs(self.front_end, PROBE_WINDOWS)]
        predictor(*inputs)
        started = time.monotonic()
        predictor(*inputs)
        windows = sum(len(Framed(dataset, self.framing).covering()) for dataset in self.sets.values())
        return (time.monotonic() - started) * windows / PROBE_WINDOWS

    def save_state(self) -> None:
        with replacing(self.out / STATE) as draft:
            draft.write_text(json.dumps(self.state))

    def run(self, rung: Rung, seconds: float) -> None:
        started, done = time.monotonic(), self.state["rungs"]
        steps = done[rung.steps_of]["steps"] if rung.steps_of else None
        model = train(
            self.dataset,
            rung.recipe,
            minutes=None if steps else max(seconds, SHORTEST_RUNG_S) / 60,
            steps=steps,
            seed=self.seed,
            split=self.split,
            settings=self.settings(rung),
            device=self.device,
        )
        facts = model.card.training.model_dump(include={"steps", "windows_seen", "windows_in_a_pass", "seconds"})
        replace(model, render_report=None).save(self.out / MODELS / rung.name)
        scores = {name: model.answer(model.frame(rows)).probabilities.tolist() for name, rows in self.sets.items()}
        done[rung.name] = facts | scores | {"parameters": model.card.parameters, "spent_s": time.monotonic() - started}
        self.save_state()

    def row(self, name: str, facts: dict[str, Any], held_out: Predictions | None) -> dict[str, Any]:
        row: dict[str, Any] = {"rung": name} | {key: facts[key] for key in ("parameters", "windows_seen", "seconds")}
        row |= {
            "training": None,
            "validation": held_out and replace(held_out, balanced=False, decision=None).headline_score,
        }
        for part, dataset in self.sets.items():
            scored = Predictions(scored_table(dataset), np.array(facts[part]), self.dataset.classes)
            row[part] = scored.headline_score
        if "test" in self.sets:
            score = getattr(scored.scores, headline(len(scored.classes))[0])
            bounds = interval(score, scored.weights, independent_units(scored.table)[1])
            row["test_low"], row["test_high"] = bounds or (None, None)
        chance = 0.5 if len(self.dataset.classes) == 2 else 1 / len(self.dataset.classes)
        has_not_learnt = row["training"] < chance + LEAST_LEARNT * (1 - chance)
        row["note"] = (
            "undertrained" if has_not_learnt or facts["windows_seen"] < facts.get("windows_in_a_pass", 0) else ""
        )
        return row | ({"published": PUBLISHED.get(name, "")} if self.split == PRESET else {})

    def table(self) -> pd.DataFrame:
        done = {rung.name: self.state["rungs"][rung.name] for rung in RUNGS if rung.name in self.state["rungs"]}
        held_out = {name: read_folder(self.out / MODELS / name).held_out for name in done}
        rows = [self.row(name, facts, held_out[name]) for name, facts in done.items()]
        members = [rung.name for rung in RUNGS if rung.is_member and rung.name in done]
        shared = shared_held_out([held_out[name] for name in members])
        for method in METHODS if shared else ():
            weights, bias = fit_weights(method, shared or [])
            facts = {key: sum(done[name][key] for name in members) for key in ("parameters", "windows_seen", "seconds")}
            for part in self.sets:
                facts[part] = combine(method, np.array([done[name][part] for name in members]), weights, bias)
            rows.insert(-2, self.row(method, facts, cross_fitted(method, shared or [])))
        return pd.DataFrame(rows)


def compare(
    data: Data,
    out: PathLike,
    test: Data | None = None,
    minutes: float = 60,
    seed: int = 0,
    started: float | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Train every rung and blend the published ones. The same call goes on where an interrupted one stopped."""
    from udoppler.report.ladder import draw_ladder, markdown_table
    from udoppler.report.style import save_png

    started, out = time.monotonic() if started is None else started, as_path(out)
    if not 0 < minutes < float("inf"):
        raise InputError("`minutes` must be above zero.")
    check_folder_is_ours(out, STATE, [*TABLES, CHART, MODELS])
    dataset = read(data, labels="required")
    if len(dataset.classes) < 2:
        raise InputError(f"{dataset.source} has fewer than two classes. Check its labels.")
    study = _Study(
        dataset,
        None if test is None else read(test, labels="required", one_set=True, defaults=dataset.reading),
        out,
        seed,
        device,
    )
    deadline = started + 60 * minutes - sum(facts["spent_s"] for facts in study.state["rungs"].values())
    possible = [rung for rung in RUNGS if dataset.radar.kind == "iq" or rung.recipe != "scalogram"]
    left = [rung for rung in possible if rung.name not in study.state["rungs"]]
    scoring_s = {recipe: study.scoring_s(recipe) for recipe in dict.fromkeys(rung.recipe for rung in left)}
    study.save_state()
    for number, rung in enumerate(left):
        fixed_s = sum(scoring_s[r.recipe] * r.settings.get("members", 1) + OVERHEAD_S for r in left[number:])
        training_s = deadline - time.monotonic() - fixed_s - 4 * OVERHEAD_S
        if training_s < 0 and not number:
            log.warning("Scoring alone takes about %.0f s, so this will run over its %g minutes.", fixed_s, minutes)
        log.info("Rung %d of %d: %s", number + 1, len(left), rung.name)
        study.run(rung, training_s * rung.share / sum(later.share for later in left[number:]))
    table, score_name = study.table(), headline(len(dataset.classes))[1]
    for name, text in zip(TABLES, (markdown_table(table, score_name, study.split), to_csv(table)), strict=True):
        with replacing(out / name) as draft:
            draft.write_text(text, encoding="utf-8")
    save_png(draw_ladder(table, score_name), out / CHART)
    return table

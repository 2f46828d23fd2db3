import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import noise, run, tone, tone_folder, write_wav
from torch import nn

import udoppler
from udoppler.core.recipe import load_recipe
from udoppler.nn.augmentations import AUGMENTATIONS

QUICK = {"batch_size": 16}


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    return udoppler.read(tone_folder(tmp_path_factory.mktemp("tones"), count=10))


def weights(model):
    return model.predictor.to_bytes()


def test_default_holds_up_at_unseen_sites(model, unseen):
    scores = udoppler.evaluate(model, unseen)
    assert model.validation["held_out_by"] == "site"
    assert scores["auc"] > 0.9
    assert "guessing" not in repr(model)
    assert scores["presence"]["targets_found"] > 0.95
    assert scores["presence"]["backgrounds_rejected"] > 0.9


def test_noise_is_empty_and_no_confident_class(model, tmp_path):
    for power in range(1, 4):
        write_wav(tmp_path / f"{power}.wav", noise(4096, power) / 10**power, 1600)
    table = model.predict(tmp_path)
    assert list(table) == ["path", "predicted", "p_animal", "p_human", "presence"]
    assert set(table["predicted"]) == {"empty"}
    assert table["p_human"].between(0.1, 0.9).all()


def test_recordings_that_were_trained_on_are_known_by_content(model, simulated, unseen, tmp_path):
    for manifest, name in ((simulated, "old"), (unseen, "new")):
        for label in ("human", "animal"):
            (tmp_path / label).mkdir(exist_ok=True)
            source = next(manifest.parent.glob(f"recordings/*{label}*"))
            (tmp_path / label / f"{name}.wav").write_bytes(source.read_bytes())
    scores = udoppler.evaluate(model, tmp_path)
    assert (scores["rows"], scores["trained_on"]["rows"]) == (2, 2)
    assert udoppler.evaluate(model, simulated)["auc"] is None


def test_a_rows_result_depends_on_no_other_row_and_no_label(model, unseen):
    dataset = udoppler.read(unseen)
    everything, some = model.predict(dataset), dataset[[50, 3, 20]]
    some.table["label"] = ""
    pd.testing.assert_frame_equal(model.predict(some), everything.iloc[[50, 3, 20]].reset_index(drop=True), atol=1e-5)


def test_a_few_glitches_do_not_decide_the_class(model, unseen, tmp_path):
    dataset = udoppler.read(unseen)[:32:4]
    for row in range(len(dataset)):
        write_wav(tmp_path / f"{row}.wav", np.where(np.arange(4096) % 700 == 50, 1 + 1j, dataset.samples(row)), 1600)
    np.testing.assert_allclose(model.predict(tmp_path)["p_human"], model.predict(dataset)["p_human"], atol=0.05)


def test_steps_and_seed_repeat_exactly_and_leave_the_callers_seed_alone(tones):
    state = torch.get_rng_state()
    first, again, other = (udoppler.train(tones, steps=6, seed=seed, settings=QUICK) for seed in (1, 1, 2))
    assert weights(first) == weights(again) != weights(other)
    assert first.held_out.table.equals(other.held_out.table)
    assert torch.equal(state, torch.get_rng_state())


def test_spare_time_scores_every_fold_with_a_network_that_never_saw_it(tones, tmp_path):
    for take in range(30):
        write_wav(tmp_path / "ab"[take % 2] / f"{take}.wav", noise(4096, take) / 10)
    settings = QUICK | {"epochs": 1, "fewest_steps": 60, "augment": dict.fromkeys(AUGMENTATIONS, 0)}
    memorised = udoppler.train(tmp_path, minutes=60, settings=settings | {"labelled_flips": "none"})
    assert (memorised.validation["folds"], memorised.validation["rows"]) == (5, 30)
    assert udoppler.evaluate(memorised, tmp_path)["trained_on"]["auc"] > 0.97
    assert memorised.validation["auc"] < 0.75
    learnt = udoppler.train(tones, minutes=60, settings=settings | {"fewest_steps": 30})
    assert (learnt.validation["rows"], learnt.validation["auc"]) == (20, pytest.approx(1))
    assert learnt.validation["first_fold"]["rows"] == len(udoppler.split(tones)[1])


def test_classes_that_are_flips_of_each_other_are_told_apart(tmp_path):
    sweep = np.cumsum(np.linspace(0.1, 0.3, 4096))
    for label, phase in {"up": sweep, "down": -sweep[::-1], "up, receding": -sweep}.items():
        for take in range(5):
            write_wav(tmp_path / label / f"{take}.wav", 0.2 * np.exp(2j * np.pi * phase) + noise(4096, take) / 50)
    model = udoppler.train(tmp_path, steps=120, settings=QUICK)
    assert model.card.blueprint.labelled_flips == ("doppler", "time", "both")
    assert model.validation["balanced_accuracy"] == 1
    assert model.held_out.probabilities.max(1).min() > 0.5


def test_shuffled_labels_score_chance(simulated):
    dataset = udoppler.read(simulated)
    dataset = dataset[~dataset.is_background]
    dataset.table["label"] = np.random.default_rng(0).permutation(dataset.table["label"])
    guesser = udoppler.train(dataset, steps=60, settings=QUICK)
    low, high = guesser.validation["intervals"]["auc"]
    assert low < 0.5 < high
    assert "told from guessing" in repr(guesser)
    assert "told from guessing" in guesser.render_report(guesser.card)


def test_many_classes_of_spectrogram(tmp_path):
    rng, toml = np.random.default_rng(0), 'axes = ["doppler", "time"]\nscale = "db"\nzero_doppler = "centre"'
    for label, line in {"a": 24, "b": 32, "c": 40}.items():
        (tmp_path / label).mkdir()
        for take in range(8):
            image = rng.normal(0, 3, (64, 40))
            image[line - 1 : line + 2, 10 + take : 20 + take] += 30
            np.save(tmp_path / label / f"{take}.npy", image)
    (tmp_path / "dataset.toml").write_text(toml)
    model = udoppler.train(tmp_path, steps=80, settings=QUICK)
    assert model.validation["balanced_accuracy"] == 1
    assert list(model.predict(tmp_path)) == ["path", "predicted", "p_a", "p_b", "p_c"]
    model.export(tmp_path / "a.onnx")
    assert udoppler.load(tmp_path / "a.onnx").predictor.input_names == ["spectrogram"]
    with pytest.raises(udoppler.InputError, match="only magnitudes"):
        udoppler.train(tmp_path, "scalogram")


@pytest.mark.parametrize("outputs", [1, 2])
def test_own_network_trains_saves_and_loads(tones, tmp_path, outputs):
    def network():
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(outputs))

    model = udoppler.train(tones, "base-cnn", network=network(), steps=20)
    model.save(tmp_path / "own")
    assert model.validation["auc"] == 1
    pd.testing.assert_frame_equal(
        udoppler.load(tmp_path / "own", network=network()).predict(tones), model.predict(tones)
    )
    if outputs == 2:
        model.export(tmp_path / "a.onnx")
        pd.testing.assert_frame_equal(
            udoppler.load(tmp_path / "a.onnx").predict(tones), model.predict(tones), atol=1e-3
        )
    with pytest.raises(udoppler.InputError, match="network="):
        udoppler.load(tmp_path / "own")
    with pytest.raises(udoppler.InputError, match=r"must map \(batch, 1, 126, 32\)"):
        udoppler.train(tones, "base-cnn", network=nn.Conv2d(3, 1, 1), steps=1)


class Recurrent(nn.Module):
    def __init__(self, shape, outputs):
        super().__init__()
        self.rnn = nn.GRU(shape[0] * shape[1], outputs, batch_first=True)

    def forward(self, images):
        return self.rnn(images.flatten(1, 2).transpose(1, 2))[0][:, -1]


def test_different_own_networks_are_listed_combined_and_loaded(tones, tmp_path):
    networks = [Recurrent, lambda shape, outputs: nn.Sequential(nn.Flatten(), nn.LazyLinear(outputs))]
    first, last = (udoppler.train(tones, "base-cnn", network=network, steps=2) for network in networks)
    assert first.layers().splitlines()[1].split() == ["rnn", "GRU", "32", "x", "1", "387"]
    blend = udoppler.ensemble([first, udoppler.train(tones, "base-cnn", steps=2), last])
    blend.save(tmp_path / "blend")
    pd.testing.assert_frame_equal(udoppler.load(tmp_path / "blend", networks).predict(tones), blend.predict(tones))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("tcn", "For a built-in one"),
        (lambda: nn.Flatten(), "build one from"),
        (nn.Sequential(nn.Flatten(2), nn.GRU(126 * 32, 1)), "gives a tuple"),
    ],
)
def test_a_network_of_the_wrong_form_is_explained(tones, network, message):
    with pytest.raises(udoppler.InputError, match=message):
        udoppler.train(tones, "base-cnn", network=network, steps=1)


def tones_of(folder, shifts, seed=0):
    for label, shift in shifts.items():
        for take in range(4):
            write_wav(folder / label / f"{take}.wav", tone(4096, shift + take / 500, seed + take), 1600)
    return folder


def test_adapting_learns_new_classes(model, tmp_path):
    data = tones_of(tmp_path, {"car": 0.3, "cart": -0.3, "drone": 0.1})
    assert udoppler.train(data, start_from=model, steps=80, settings=QUICK).validation["balanced_accuracy"] == 1


def test_adapting_moves_to_the_new_site_and_keeps_the_old(model, unseen, tmp_path):
    new_site = udoppler.read(udoppler.simulate(tmp_path / "new", sites=1, recordings=60, seconds=2.56, seed=3))
    new_site = new_site[~new_site.is_background]
    new_site.table["label"] = new_site.table["label"].map({"human": "animal", "animal": "human"})
    adapted = udoppler.train(new_site[::2], start_from=model, steps=150, settings=QUICK, split="none")
    assert udoppler.evaluate(adapted, new_site)["auc"] > udoppler.evaluate(model, new_site[1::2])["auc"] + 0.15
    dataset = udoppler.read(unseen)
    adapted = udoppler.train(dataset[np.r_[0:5, 16:21]], start_from=model, steps=20, settings=QUICK)
    assert udoppler.evaluate(adapted, dataset)["auc"] > udoppler.evaluate(model, dataset)["auc"] - 0.03
    assert len(adapted.trained_on) == len(model.trained_on) + 10


def test_a_new_label_does_not_drop_an_old_class(model, tmp_path):
    with pytest.raises(udoppler.InputError, match=r"adds car .* holds no animal"):
        udoppler.train(tones_of(tmp_path, {"car": 0.3, "Human": 0.1}), start_from=model, steps=2)


def test_a_few_mislabelled_recordings_do_not_spoil_an_adapted_model(model, unseen):
    dataset = udoppler.read(unseen)
    few = dataset[np.r_[0:3, 16:19]]
    few.table["label"] = few.table["label"].to_numpy()[[0, 1, 5, 3, 4, 2]]
    adapted = udoppler.train(few, start_from=model, steps=60, settings=QUICK)
    assert udoppler.evaluate(adapted, dataset)["auc"] > udoppler.evaluate(model, dataset)["auc"] - 0.03


def test_a_diverging_loss_stops_with_advice_and_saves_nothing(tones, tmp_path):
    with pytest.raises(udoppler.InputError, match=r"diverged.*learning_rate"):
        udoppler.train(tones, "base-cnn", steps=30, settings={"learning_rate": 1e12}, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"batchsize": 8}, "Did you mean 'batch_size'"),
        ({"network": "tcm"}, "Did you mean 'tcn'"),
        ({"network": "tcn", "network.kernal": 3}, "Did you mean 'kernel'"),
        ({"augment.nois": 1}, "Did you mean 'noise'"),
        ({"learning_rate": -1}, "learning_rate = -1 is not valid"),
        ({"shifts": [99]}, "not within a window"),
    ],
)
def test_a_wrong_setting_is_named(tones, settings, message):
    with pytest.raises(udoppler.InputError, match=message):
        udoppler.train(tones, settings=settings, steps=1)


def test_a_recipe_file_extends_a_built_in_one(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "tcn"\nshifts = [8, 16]\n[network]\nkernel = 3\n')
    recipe = load_recipe(tmp_path / "mine.toml", {"flips": "doppler,time"})
    assert recipe.network == {"name": "tcn", "widths": [16, 32, 32, 64], "kernel": 3}
    assert (recipe.name, recipe.shifts, recipe.flips) == ("mine", (8, 16), ("doppler", "time"))


def test_one_class_is_refused(tones):
    with pytest.raises(udoppler.InputError, match="has 1 class"):
        udoppler.train(tones[:10])


def test_commands_train_predict_and_evaluate(tones, tmp_path):
    trained = run("train", tones.source, "--out", tmp_path / "m", "--steps", 40, "--set", "batch_size=16", "--json")
    assert json.loads(trained.stdout)["validation"]["held_out_by"] == "recording"
    assert "32 bursts of 128 pulses" in trained.stderr
    assert run("predict", tmp_path / "m", tones.source, "--out", tmp_path / "p.csv").returncode == 0
    assert pd.read_csv(tmp_path / "p.csv")["predicted"].tolist() == tones.table["label"].tolist()

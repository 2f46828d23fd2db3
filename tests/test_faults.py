"""Each fault is caused for real: signals, a file-size limit, damaged files, a second process."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from math import prod
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, run, tone, tone_folder, write_wav
from torch import nn

import udoppler


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupt(arguments, ready, sign):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not ready():
            time.sleep(0.002)
        process.send_signal(sign)
        assert process.wait() != 0
        assert "Traceback" not in process.stderr.read()


def test_a_killed_run_resumes_to_the_same_weights(simulated, cache, tmp_path):
    settings = {"batch_size": 8, "checkpoint_s": 0.2}
    command = ["train", simulated, "--out", tmp_path / "broken", "--steps", 150]
    command += [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    for sign in (signal.SIGINT, signal.SIGKILL):
        since = time.time()
        interrupt(
            command, lambda since=since: any(p.stat().st_mtime > since for p in cache.glob("*/*/0.safetensors")), sign
        )
        assert not (tmp_path / "broken").exists()
    kept = shutil.copytree(cache, tmp_path / "kept")
    assert "Resuming from the checkpoint" in run(*command).stderr
    unbroken = udoppler.train(simulated, steps=150, settings=settings)
    assert udoppler.load(tmp_path / "broken").predictor.to_bytes() == unbroken.predictor.to_bytes()
    assert not list(cache.glob("*/*/0.safetensors"))

    shutil.copytree(kept, cache, dirs_exist_ok=True)
    other = run(*command, "--set", "learning_rate=0.001", "--steps", 2)
    assert "Not resuming" in other.stderr and "recipe" in other.stderr


@pytest.mark.parametrize(
    ("width", "activation", "resumes"), [(4, nn.ReLU, True), (5, nn.ReLU, False), (4, nn.Tanh, False)]
)
def test_an_edited_network_of_ones_own_does_not_resume(cache, tmp_path, caplog, width, activation, resumes):
    def attempt(width, activation, calls):
        def count(*_):
            if not next(calls):
                raise KeyboardInterrupt

        def network(shape, outputs):
            layers = nn.Sequential(nn.Flatten(), nn.Linear(prod(shape), width), activation(), nn.Linear(width, outputs))
            layers.register_forward_hook(count)
            return layers

        udoppler.train(data, "base-cnn", network=network, steps=9, settings={"checkpoint_s": 1e-6}, out=tmp_path / "m")

    data = tone_folder(tmp_path / "data")
    with pytest.raises(KeyboardInterrupt):
        attempt(4, nn.ReLU, itertools.count(5, -1))
    with caplog.at_level("INFO", "udoppler"):
        attempt(width, activation, itertools.repeat(1))
    assert ("Resuming from" if resumes else "was made with other settings (network)") in caplog.text


def test_a_full_disk_leaves_the_old_outputs_whole(model_folder, exported, simulated, cache, tmp_path):
    failed = run("inspect", simulated, preexec_fn=small_disk)
    assert (failed.returncode, "cache" in failed.stderr) == (2, True)
    assert len(udoppler.read(simulated).samples(159)) == 8320
    out = tmp_path / "out"
    shutil.copytree(model_folder, out / "model")
    shutil.copy(exported, out / "a.onnx")
    before = snapshot(out)
    for command in (["threshold", out / "model", "--class", "human", "--false-alarm-rate", 0.3],
                    ["export", out / "model", "--out", out / "a.onnx"]):  # fmt: skip
        failed = run(*command, preexec_fn=small_disk)
        assert (failed.returncode, "could not be written" in failed.stderr) == (2, True)
    assert snapshot(out) == before


def test_a_kill_during_a_cache_build_is_not_read_as_good(cache, tmp_path):
    tone_folder(tmp_path / "data", count=300)
    interrupt(["inspect", tmp_path / "data"], lambda: any(cache.glob("*/*/*.0")), signal.SIGKILL)
    np.testing.assert_allclose(udoppler.read(tmp_path / "data").samples(0), tone(4096, -0.2), atol=1e-4)
    assert len(list(cache.glob("*/*/*.0"))) == 1


def killed_save(model, out, operations):
    """Save in a child, which is killed at its file operation of that number. Returns its exit code."""
    counter = itertools.count()

    def kill(event, arguments):
        if event in ("open", "os.mkdir", "os.rename", "shutil.rmtree") and next(counter) == operations:
            os.kill(os.getpid(), signal.SIGKILL)

    def save():
        sys.addaudithook(kill)
        model.save(out)

    process = multiprocessing.get_context("fork").Process(target=save)
    process.start()
    process.join()
    return process.exitcode


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_each_step_of_a_save_leaves_a_whole_model_or_none(model, model_folder, tmp_path):
    updated = model.with_operating_point("human", 0.3)
    updated.save(tmp_path / "new")
    states, seen = [snapshot(model_folder), {}, snapshot(tmp_path / "new")], []
    for operations in itertools.count():
        out = shutil.copytree(model_folder, tmp_path / str(operations))
        status = killed_save(updated, out, operations)
        seen.append(states.index(snapshot(out)))
        if status != -signal.SIGKILL:
            break
    assert seen == sorted(seen) and (seen.count(0) > 10, seen[-1], status) == (True, 2, 0)


def test_a_kill_during_an_export_leaves_the_old_one(exported, tmp_path):
    out = shutil.copy(exported, tmp_path / "a.onnx")
    other = Path(__file__).parent / "fixtures/format-1/model"
    interrupt(["export", other, "--out", out], lambda: any(tmp_path.glob(".*/a.onnx")), signal.SIGKILL)
    assert out.read_bytes() == exported.read_bytes()


def test_two_commands_at_once_share_one_cache_and_leave_the_data_alone(cache, tmp_path):
    data = tone_folder(tmp_path / "data", count=200)
    before = snapshot(data)
    for path in [data, *data.rglob("*")]:
        path.chmod(0o555)
    processes = [subprocess.Popen([*COMMAND, "inspect", data], stdout=subprocess.PIPE) for _ in range(2)]
    outputs = [process.communicate()[0] for process in processes]
    assert outputs[0] == outputs[1] and [process.returncode for process in processes] == [0, 0]
    assert len(list(cache.glob("*/*/*.0"))) == 1
    assert snapshot(data) == before


@pytest.mark.parametrize("pattern", ["*.0", "index"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[::-1], lambda data: b""])
def test_a_damaged_cache_is_rebuilt(cache, tmp_path, pattern, damage):
    path = write_wav(tmp_path / "a.wav", tone(4096, 0.1))
    expected = udoppler.read(path).samples(0).copy()
    (file,) = cache.glob(f"*/*/{pattern}")
    time.sleep(0.02)  # file times are coarse
    file.write_bytes(damage(file.read_bytes()))
    np.testing.assert_array_equal(udoppler.read(path).samples(0), expected)


def test_only_new_and_changed_recordings_are_converted(cache, tmp_path):
    data = tone_folder(tmp_path / "data")
    udoppler.read(data)
    write_wav(data / "down" / "0.wav", tone(4096, 0.3))
    write_wav(data / "up" / "new.wav", tone(4096, 0.4))
    np.testing.assert_allclose(udoppler.read(data).samples(0), tone(4096, 0.3), atol=1e-4)
    assert sorted(shard.stat().st_size // (8 * 4096) for shard in cache.glob("*/*/*.0")) == [2, 12]


def test_the_cache_can_be_measured_and_cleared(cache, tmp_path):
    udoppler.read(tone_folder(tmp_path / "data"))
    (cache / "mine.txt").write_text("not udoppler's")
    assert "0.4 MB" in run("cache").stdout
    assert "0.0 MB" in run("cache", "--clear").stdout
    assert [path.name for path in cache.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    "name", ["model.json", "weights.safetensors", "held_out.json", "trained_on.npy", "checksums.json"]
)
def test_a_damaged_or_linked_model_file_is_refused_by_name(model_folder, tmp_path, name):
    copy = shutil.copytree(model_folder, tmp_path / "model")
    (copy / name).write_bytes((copy / name).read_bytes()[:-4] + b"oops")
    with pytest.raises(udoppler.InputError, match=f"{name} is damaged"):
        udoppler.load(copy)
    (copy / name).unlink()
    (copy / name).symlink_to(model_folder / name)
    with pytest.raises(udoppler.InputError, match=f"{name} is a link"):
        udoppler.load(copy)


def test_an_output_that_holds_something_else_is_left_alone(exported, model_folder, unseen, tmp_path):
    for name in ("notes.csv", "notes.html", "notes.onnx", "notes.png"):
        (tmp_path / name).write_text("path,label\nmine,mine\n")
    before = snapshot(tmp_path)
    for command in (
        ["train", unseen, "--out", tmp_path],
        ["simulate", "--out", tmp_path],
        ["compare", unseen, "--out", tmp_path],
        ["predict", exported, unseen, "--out", tmp_path / "notes.csv"],
        ["evaluate", exported, unseen, "--report", tmp_path / "notes.html"],
        ["export", model_folder, "--out", tmp_path / "notes.onnx"],
        ["plot", unseen, "--out", tmp_path / "notes.png"],
    ):
        result = run(*command)
        assert (result.returncode, "already holds something else" in result.stderr) == (2, True), command
    assert snapshot(tmp_path) == before


def test_shards_converted_on_several_cores_keep_their_order(cache, tmp_path, monkeypatch):
    monkeypatch.setattr("udoppler.formats.cache.SHARD_FILES", 5)
    dataset = udoppler.read(tone_folder(tmp_path / "data"))
    assert len(dataset.store.parts) == 3
    np.testing.assert_allclose(dataset.samples(11), tone(4096, 0.21, seed=105), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_later_save_clears_the_old_drafts_of_its_own_output(model, tmp_path):
    def killed_draft(name, age_s):
        before = set(tmp_path.iterdir())
        killed_save(model, tmp_path / name, 6)
        (draft,) = set(tmp_path.iterdir()) - before
        os.utime(draft, (time.time() - age_s,) * 2)
        return draft

    drafts = [killed_draft("model", 2e5), killed_draft("model", 60), killed_draft("other", 2e5)]
    model.save(tmp_path / "model")
    assert [draft.exists() for draft in drafts] == [False, True, True]


def test_a_draft_left_inside_an_output_does_not_block_it(model, tmp_path):
    (tmp_path / "model" / ".udoppler-0123").mkdir(parents=True)
    model.save(tmp_path / "model")
    assert udoppler.load(tmp_path / "model").classes == model.classes


def test_simulating_again_keeps_recordings_that_the_user_added(tmp_path):
    for seed in (0, 1):
        udoppler.simulate(tmp_path, sites=1, recordings=1, seconds=1, seed=seed)
    mine = write_wav(tmp_path / "recordings/my-dog.wav", tone(4096, 0.1))
    with pytest.raises(udoppler.InputError, match=r"my-dog\.wav"):
        udoppler.simulate(tmp_path, sites=1, recordings=1, seconds=1)
    assert mine.exists()

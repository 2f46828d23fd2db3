import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import tone_folder
from safetensors.torch import load_file

WORKER = Path(__file__).with_name("distributed_worker.py")


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return subprocess.check_output([sys.executable, "-m", *launch, *map(str, arguments)], text=True, timeout=240)


@pytest.fixture
def data(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    return tone_folder(tmp_path / "data", "abc", count=5, toml="symmetric = true")


def test_two_processes_step_as_one_does_on_the_joined_batch(data, tmp_path):
    torchrun(WORKER, data, tmp_path / "two", 4)
    subprocess.run([sys.executable, WORKER, data, tmp_path / "one", "8"], check=True)
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one, atol=2e-6, rtol=0)  # three steps move a weight by up to 3e-4


def test_processes_agree_on_the_time_and_score_each_row_once(data, tmp_path, cache):
    output = torchrun(
        "-m", "udoppler", "train", data, "--out", tmp_path / "m", "--minutes", 0.4, "--set", "fewest_steps=20", "--json"
    )
    keys = json.loads((tmp_path / "m/held_out.json").read_text())["table"]["key"]
    validation = json.loads(output)["validation"]
    assert validation["rows"] == len(set(keys)) == 3 * validation["folds"]
    assert len(list(cache.glob("*/*/*.0"))) == 1

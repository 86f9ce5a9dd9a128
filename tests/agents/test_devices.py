"""Training off the CPU. No test here has seen a real GPU."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from v2xlab import ConfigError
from v2xlab.agents import devices


@pytest.mark.slow
def test_every_learner_trains_on_a_strict_device_as_on_the_cpu_and_resumes_on_either(tmp_path):
    script = Path(__file__).with_name("on_pretend_gpu.py")
    ended = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout) == (0, "all checked\n"), ended.stderr


@pytest.mark.parametrize(
    ("built", "count", "device", "cause"),
    [(False, 0, "cuda", "built without CUDA"), (True, 0, "cuda", "finds no GPU"), (True, 2, "cuda:2", "only 2")],
)
def test_a_missing_gpu_is_refused_with_its_cause(monkeypatch, built, count, device, cause):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    with pytest.raises(ConfigError, match=f"{cause}.*--device cpu"):
        devices.require(device)
    for present in ["cpu", *(f"cuda:{index}" for index in range(count))]:
        devices.require(present)

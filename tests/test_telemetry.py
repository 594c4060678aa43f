"""No library reports to its makers, whichever package a process starts from."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OFF = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "RAY_USAGE_STATS_ENABLED": "0"}

RUN_A_NETWORK = """
import numpy, onnx.parser, onnxruntime
model = onnx.parser.parse_model(
    '<ir_version: 9, opset_import: ["": 18]> negate (float[1] x) => (float[1] y) { y = Neg(x) }'
)
session = onnxruntime.InferenceSession(model.SerializeToString())
print(session.run(None, {"x": numpy.ones(1, "float32")})[0][0])
"""


def run_after_importing(module, code, home):
    """The child stops before `code` unless the switches are off, so a failing test reports nothing either."""
    inherited = {k: v for k, v in os.environ.items() if k not in OFF and not k.startswith("XDG_")}
    program = f"import {module}, os\nassert {OFF}.items() <= os.environ.items()\n{code}"
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=inherited | {"HOME": str(home)}, cwd=ROOT, text=True).strip()


@pytest.mark.parametrize(
    "module", ["sagerec.cli.app", "sagerec_index", "sagerec_service", "sagerec_training"]
)
def test_every_package_turns_telemetry_off_before_a_library_loads(module, tmp_path):
    loaded = "import sys; print({'onnxruntime', 'huggingface_hub', 'ray'} & set(sys.modules))"
    assert run_after_importing(module, loaded, tmp_path) == "set()"


def test_onnx_runtime_leaves_no_device_id(tmp_path):
    assert run_after_importing("sagerec_service", RUN_A_NETWORK, tmp_path) == "-1.0"
    assert not list(tmp_path.iterdir())


def test_hugging_face_obeys(tmp_path):
    code = "from huggingface_hub import constants; print(constants.HF_HUB_DISABLE_TELEMETRY)"
    assert run_after_importing("sagerec_training", code, tmp_path) == "True"


def test_the_tests_run_without_telemetry_too(tmp_path):
    assert run_after_importing("tests", "print('off')", tmp_path) == "off"

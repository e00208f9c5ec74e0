"""SmolLM2 as a real server's model: its weights, and an Ollama server that has converted them."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.needs import free_port, missing, program


def weights():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            allow_patterns=["*.json", "*.safetensors", "merges.txt"],
            ignore_patterns=["*_results.json", "trainer_state.json"],
        )
    except OSError:
        return missing("SmolLM2-135M-Instruct")


def wait_for(port):
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("Ollama did not start")


@contextmanager
def ollama_with_smol(home, settings=""):
    """The origin of a server with the model `smol`, and a function that runs `ollama WORDS`."""
    binary, port = program("ollama"), free_port()
    shutil.copytree(weights(), home / "weights")  # Ollama refuses the hub cache's links
    (home / "Modelfile").write_text(f"FROM ./weights\n{settings}")
    own = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    how = {"env": {"PATH": os.environ["PATH"], **own}, "cwd": home, "stderr": subprocess.DEVNULL}

    def command(*words):
        return subprocess.check_output([binary, *words], text=True, **how)

    with subprocess.Popen([binary, "serve"], stdout=subprocess.DEVNULL, **how) as serving:
        try:
            wait_for(port)
            command("create", "smol")
            yield f"http://127.0.0.1:{port}", command
        finally:
            serving.terminate()

"""The sandbox for any system: CPython compiled to WebAssembly, with no way to the host.

The runtime passes the code's descriptors 1 and 2 through to its own, so each answer gets a host
process, which runs this module.
"""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from evalkeel.evaluators.sandbox.sandbox import (
    EXITED,
    OUT_OF_TIME,
    OUTPUT_BYTES,
    READY,
    TOO_MUCH_OUTPUT,
    Ending,
    Job,
    SandboxError,
    source_of,
)

# The limit is on the clock here. Python runs slower, and the machine may be busy.
_TIME_ALLOWANCE = 4
_TIMED_OUT_STATUS = 124
_OWN_STACK_IS_FULL = b"async fiber has overflowed its stack"
_BOOT = """\
def boot(harness, job, token):
    import builtins, os, sys
    names = {{"__name__": "harness", "__builtins__": dict(vars(builtins))}}
    exec(harness, names)
    write = os.write
    os.environ.clear()
    os.environ["TMPDIR"] = "/data"
    sys.stdout = sys.stderr = open(1, "w", 1, "utf-8", closefd=False)
    write(1, {ready!r})
    names["run"](job, token.pop, lambda report: write(1, report.encode(errors="replace")))
boot({harness!r}, {job!r}, [{token!r}])"""


class Wasm:
    name = "wasm"

    def __init__(self) -> None:
        if not find_spec("eryx"):
            raise SandboxError(
                "it is not installed. On any system, with Python 3.12 or later: "
                'pip install "evalkeel[sandbox]"'
            )
        self._harness = source_of("harness")

    def lends(self, module: str) -> bool:
        return False

    def run(self, job: Job, token: str) -> Ending:
        code = _BOOT.format(ready=READY, harness=self._harness, job=job._asdict(), token=token)
        order = [code, int(job.timeout * _TIME_ALLOWANCE * 1000), job.memory_bytes]
        try:
            with subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as host:
                assert host.stdin and host.stdout
                with host.stdin:
                    host.stdin.write(json.dumps(order).encode())
                output = host.stdout.read(OUTPUT_BYTES)
                if len(output) == OUTPUT_BYTES:
                    host.kill()
        except OSError as error:
            raise SandboxError(str(error)) from None
        complaint, ready, printed = output.partition(READY)
        if not ready:
            raise SandboxError(complaint[-500:].decode(errors="replace") or "it did not start")
        if printed.rstrip().endswith(_OWN_STACK_IS_FULL):
            raise SandboxError("its stack is too small for the code's recursion")
        cause = OUT_OF_TIME if host.returncode == _TIMED_OUT_STATUS else EXITED
        flooded = len(output) == OUTPUT_BYTES
        return Ending(printed.decode(errors="replace"), TOO_MUCH_OUTPUT if flooded else cause)


def _host() -> None:
    import eryx

    # The runtime unpacks native code into the temporary folder, which other users may share.
    own_folder = Path.home() / ".cache" / "evalkeel"
    own_folder.mkdir(parents=True, exist_ok=True)
    os.environ["TMPDIR"] = str(own_folder)
    code, milliseconds, memory = json.load(sys.stdin)
    limits = eryx.ResourceLimits(
        execution_timeout_ms=milliseconds, max_memory_bytes=memory, max_vfs_bytes=OUTPUT_BYTES
    )
    try:
        eryx.Sandbox(resource_limits=limits).execute(code)
    except TimeoutError:
        os._exit(_TIMED_OUT_STATUS)
    except eryx.ExecutionError:
        os._exit(1)


if __name__ == "__main__":
    _host()

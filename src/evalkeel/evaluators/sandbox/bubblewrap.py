"""The Linux sandbox: a fresh set of namespaces for each answer."""

import marshal
import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile

from evalkeel.evaluators.sandbox import seccomp
from evalkeel.evaluators.sandbox.packages import files_of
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

_LOOK_EVERY_S = 0.2
_BOOT = """\
def boot():
    import marshal, sys
    harness, confined, *arguments = marshal.loads(sys.stdin.buffer.read())
    names = {"__name__": "harness", "__builtins__": dict(vars(__builtins__))}
    exec(harness, names)
    exec(confined, names)
    names["start"](names["run"], *arguments)
boot()"""
_ISOLATION = (
    "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --hostname sandbox "
    "--die-with-parent --new-session --cap-drop ALL --uid 65534 --gid 65534"
)
# Not all of /usr, because projects live in /usr/src.
_SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/nix/store")
_TIME_ZONES = "/usr/share/zoneinfo"
_PACKAGES = "/packages"


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
            raise SandboxError("it needs Linux on x86-64 or ARM64.")
        if not (bwrap := shutil.which("bwrap")):
            raise SandboxError("it is not installed. Install it: sudo apt install bubblewrap")
        self._python = Path(sys.executable).resolve()
        if not self._python.is_relative_to(base := Path(sys.base_prefix).resolve()):
            # A virtual environment may hold a copy of the interpreter in place of a link.
            self._python = base / "bin" / f"python{sysconfig.get_python_version()}"
        self._command = [bwrap, *_ISOLATION.split(), *_mounts(self._python, base)]
        # Hashes are fixed so that the order of a set is the same in every run.
        self._environment = {
            "LD_LIBRARY_PATH": str(base / "lib"),
            "MALLOC_ARENA_MAX": "1",
            "OMP_NUM_THREADS": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": _PACKAGES,
            "PYTHONUTF8": "1",
        }
        self._filter = seccomp.compile_filter(platform.machine())
        self._programs = [compile(source_of(n), n, "exec") for n in ("harness", "confined")]

    def lends(self, module: str) -> bool:
        return bool(files_of(module))

    def run(self, job: Job, token: str) -> Ending:
        packages = list(filter(self.lends, job.imports))
        command = [*self._command, *_mounts_for(job.imports), "--remount-ro", "/"]
        try:
            with ExitStack() as stack:
                rules, secret = _pipe(self._filter, stack), _pipe(token.encode(), stack)
                order = [*self._programs, job._asdict(), packages, secret, READY]
                given = _scratch_file(marshal.dumps(order), stack)
                output = _scratch_file(b"", stack)
                python = [str(self._python), "-S", "-P", "-c", _BOOT]
                with subprocess.Popen(
                    [*command, "--seccomp", str(rules), *python],
                    stdin=given,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    pass_fds=(rules, secret),
                    env=self._environment,
                ) as process:
                    cause = _wait(process, job.timeout)
                size = os.fstat(output).st_size
                return Ending(os.pread(output, size, 0).decode(errors="replace"), cause)
        except OSError as error:
            raise SandboxError(str(error)) from None


def _mounts(python: Path, base: Path) -> Iterator[str]:
    """Python and the libraries it links to, read-only, and a small empty /tmp."""
    yield from ("--size", str(OUTPUT_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp")
    libraries = {base / "lib", base / sys.platlibdir, *map(Path, _SYSTEM_LIBRARIES)}
    for path in sorted(filter(Path.exists, libraries)):
        if path.is_symlink() and path.resolve() in libraries:
            yield from ("--symlink", str(path.resolve()), str(path))
        else:
            yield from ("--ro-bind", str(path), str(path))
    yield from ("--ro-bind", str(python), str(python))
    # Installed packages may be the user's own code.
    packages = Path(sysconfig.get_path("stdlib")).resolve() / "site-packages"
    if packages.is_dir():
        yield from ("--tmpfs", str(packages), "--remount-ro", str(packages))
    # There are no real devices, since root's code would own them.
    yield from ("--symlink", "/tmp/.null", "/dev/null")


def _mounts_for(imports: tuple[str, ...]) -> Iterator[str]:
    """The mounts that this job needs. Each one slows the start."""
    for path in sorted({path for module in imports for path in files_of(module)}):
        yield from ("--ro-bind", str(path), f"{_PACKAGES}/{path.name}")
    if not {"zoneinfo", "dateutil", "pandas"}.isdisjoint(imports):
        yield from ("--ro-bind-try", _TIME_ZONES, _TIME_ZONES)


def _pipe(content: bytes, stack: ExitStack) -> int:
    """A descriptor from which `content`, which is short, can be read once."""
    reading, writing = os.pipe()
    stack.callback(os.close, reading)
    os.write(writing, content)
    os.close(writing)
    return reading


def _scratch_file(content: bytes, stack: ExitStack) -> int:
    descriptor = stack.enter_context(TemporaryFile()).fileno()  # noqa: SIM115
    os.pwrite(descriptor, content, 0)
    return descriptor


def _wait(process: "subprocess.Popen[bytes]", timeout: float) -> str:
    """Why the process ended. The kernel limits its CPU time, and this limits its sleep.

    Time spent waiting for a core counts as neither, so a busy machine causes no time-outs.
    """
    asleep = 0.0
    said = None
    while said is None:
        try:
            said = process.communicate(timeout=_LOOK_EVERY_S)[1]
        except subprocess.TimeoutExpired:
            asleep += 0 if _is_busy(process.pid) else _LOOK_EVERY_S
            if asleep > timeout:
                process.kill()
    if not said.endswith(READY):
        raise SandboxError(_advice(said.decode(errors="replace").strip() or "it did not start"))
    if asleep > timeout:
        return OUT_OF_TIME
    if process.returncode < 0:
        raise SandboxError(f"it was stopped from outside, by signal {-process.returncode}")
    return {
        signal.SIGPROF.value: OUT_OF_TIME,
        signal.SIGXCPU.value: OUT_OF_TIME,
        signal.SIGKILL.value: OUT_OF_TIME,
        signal.SIGXFSZ.value: TOO_MUCH_OUTPUT,
        signal.SIGSEGV.value: "the code crashed Python",
    }.get(process.returncode - 128, EXITED)


def _is_busy(pid: int) -> bool:
    """Whether the process or one below it is running, or waiting for a core or the disk."""
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            if (thread / "stat").read_bytes().rpartition(b") ")[2].startswith((b"R", b"D")):
                return True
            if any(_is_busy(int(child)) for child in (thread / "children").read_bytes().split()):
                return True
    return False


def _advice(complaint: str) -> str:
    if not any(sign in complaint for sign in ("namespace", "uid map", "RTM_NEWADDR")):
        return complaint
    return (
        f"{complaint.rstrip('.')}. It needs user namespaces. On Ubuntu 24.04 and GitHub's runners, "
        "allow them with: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    )

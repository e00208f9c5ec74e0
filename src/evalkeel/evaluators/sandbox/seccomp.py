"""A seccomp filter for what namespaces and resource limits leave open.

RLIMIT_NPROC does not bind root, and a memory limit holds for one process only, so the code may
start no process at all. Threads share the limit, and are allowed.
"""

import errno
import struct

MACHINES = ("x86_64", "aarch64")
_AUDIT_ARCH = (0xC000003E, 0xC00000B7)
_CLONE = (56, 220)
_CLONE3 = 435
_DENIED: dict[str, tuple[int, int | None]] = {
    # New processes, and this one's memory
    "fork": (57, None),
    "vfork": (58, None),
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # Memory that RLIMIT_AS does not count
    "memfd_create": (319, 279),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # What is not confined to a namespace: some socket families, keyrings, the kernel's log
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_BITS, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_X32_CALLS = 0x40000000
_CLONE_THREAD = 0x00010000


def compile_filter(machine: str) -> bytes:
    """A classic BPF program, as `bwrap --seccomp` reads it."""
    column = MACHINES.index(machine)
    deny = _step(_RETURN, _FAIL_WITH | errno.EPERM)
    numbers = filter(None, (numbers[column] for numbers in _DENIED.values()))
    steps = [
        _step(_LOAD, _ARCH),
        _step(_IF_EQUAL, _AUDIT_ARCH[column], skip_if_true=1) + deny,
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1) + deny,
        *(_step(_IF_EQUAL, number, skip_if_false=1) + deny for number in numbers),
        # A filter cannot read clone3's flags. Told that there is no such call, libc uses clone.
        _step(_IF_EQUAL, _CLONE3, skip_if_false=1) + _step(_RETURN, _FAIL_WITH | errno.ENOSYS),
        _step(_IF_EQUAL, _CLONE[column], skip_if_false=3),
        _step(_LOAD, _FIRST_ARGUMENT),
        _step(_IF_BITS, _CLONE_THREAD, skip_if_true=1) + deny,
        _step(_RETURN, _ALLOW),
    ]
    return b"".join(steps)


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)

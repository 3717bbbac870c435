"""Confinement of one process: rlimits, Landlock where the kernel has it, and seccomp."""

import ctypes
import errno
import os
import resource
import signal
import struct
from contextlib import suppress

import landlock

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_ZERO, _ONE, _SECCOMP_MODE_FILTER, _SIGKILL = map(ctypes.c_ulong, (0, 1, 2, signal.SIGKILL))
_SYS_CLOSE_RANGE = 436  # the same on x86-64 and ARM64

# Memory, clocks, and the one descriptor that stays open. Any other call fails with EPERM.
_ALLOWED = (
    *("read", "write", "recvfrom", "sendto", "close", "exit", "exit_group", "restart_syscall"),
    *("mmap", "munmap", "mremap", "mprotect", "madvise", "brk", "futex", "sched_yield"),
    *("rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack"),
    *("clock_gettime", "clock_getres", "gettimeofday", "getrandom", "getpid", "gettid"),
)

_libc = ctypes.PyDLL(None, use_errno=True)
_fork = _libc.fork


def fork() -> int:
    """Fork a process that has one thread.

    `os.fork` also resets Python's state for threads and randomness, which tools do not use. That
    touches, and so copies, over a hundred pages for each sample.
    """
    if (pid := _fork()) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(pid)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, _SIGKILL)


class Confinement:
    """Built once, applied in part to each slot's zygote, and in full to each child."""

    def __init__(self) -> None:
        program = _compile_filter()
        self._program = ctypes.create_string_buffer(program, len(program))
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(self._program))  # sock_fprog
        self._header = ctypes.create_string_buffer(header, len(header))
        self._filter = ctypes.c_ulong(ctypes.addressof(self._header))
        self._ruleset = _landlock_ruleset()
        self._ceiling = resource.getrlimit(resource.RLIMIT_AS)[1]
        self._descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    @property
    def layers(self) -> list[str]:
        return ["seccomp", *(["landlock"] if self._ruleset else []), "rlimits"]

    def restrict(self) -> None:
        """Give up what a slot's zygote never needs. Its children inherit that at no cost."""
        _prctl(_PR_SET_NO_NEW_PRIVS, _ONE)
        _prctl(_PR_SET_DUMPABLE, _ZERO)
        if self._ruleset:
            ctypes.set_errno(0)  # the binding takes a stale errno for a failure
            self._ruleset.apply()
        for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE):
            resource.setrlimit(limit, (0, 0))

    def seal(self, keep: int, memory: int) -> None:
        """Confine a restricted child for good, with only descriptor `keep` open."""
        os.closerange(3, keep)  # the first three are /dev/null
        # A Python built without close_range, as conda's is, would try each number in turn.
        if _libc.syscall(_SYS_CLOSE_RANGE, keep + 1, 2**31 - 1, 0):
            os.closerange(keep + 1, self._descriptors)  # before Linux 5.9
        memory = memory if self._ceiling == resource.RLIM_INFINITY else min(memory, self._ceiling)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, self._filter)


def _compile_filter() -> bytes:
    import pyseccomp  # fails without libseccomp, which --no-sandbox does not need

    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    with suppress(OSError):  # libseccomp 2.5 lays out a tree, which each child loads sooner
        rules.set_attr(pyseccomp.Attr.CTL_OPTIMIZE, 2)
    for name in _ALLOWED:
        rules.add_rule(pyseccomp.ALLOW, name)
    readable, writable = os.pipe()  # conda's Python has no memfd_create
    with open(readable, "rb") as source:
        with open(writable, "wb") as sink:
            rules.export_bpf(sink)
        return source.read()


def _landlock_ruleset() -> landlock.Ruleset | None:
    try:
        ctypes.set_errno(0)
        return landlock.Ruleset()
    except landlock.LandlockError:
        return None


def _prctl(option: int, first: ctypes.c_ulong, second: ctypes.c_ulong = _ZERO) -> None:
    if _libc.prctl(option, first, second, _ZERO, _ZERO):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

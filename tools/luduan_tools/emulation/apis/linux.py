"""Linux system calls, most of which are passed to the model of the C function of the same name."""

from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.cpu.memory import PAGE
from luduan_tools.emulation.cpu.threads import set_thread_pointer

MODELS = Models()

_ENOSYS = 38
_BREAK_SIZE = 32 << 20
_ARCH_SET_FS = 0x1002

# Each call's number on x86-64, ARM64 and x86; a dash where it has none.
_CALLS = """read 0 63 3, write 1 64 4, open 2 - 5, close 3 57 6, stat 4 - 195, fstat 5 80 197,
    lstat 6 - 196, poll 7 73 168, lseek 8 62 19, mmap 9 222 192, mprotect 10 226 125,
    munmap 11 215 91, brk 12 214 45, sigaction 13 134 174, sigprocmask 14 135 175, ioctl 16 29 54,
    pread 17 67 180, pwrite 18 68 181, writev 20 66 146, access 21 - 33, pipe 22 59 42,
    select 23 72 142, sched_yield 24 124 158, madvise 28 233 219, dup 32 23 41, dup2 33 24 63,
    pause 34 - 29, nanosleep 35 101 162, alarm 37 - 27, getpid 39 172 20, socket 41 198 359,
    connect 42 203 362, accept 43 202 -, sendto 44 206 369, recvfrom 45 207 371,
    shutdown 48 210 373, bind 49 200 361, listen 50 201 363, getsockname 51 204 367,
    setsockopt 54 208 366, getsockopt 55 209 365, clone 56 220 120, fork 57 - 2, vfork 58 - 190,
    execve 59 221 11, _exit 60 93 1, waitpid 61 260 114, kill 62 129 37, uname 63 160 122,
    fcntl 72 25 221, flock 73 32 143, getcwd 79 17 183, chdir 80 49 12, rename 82 - 38,
    mkdir 83 - 39, creat 85 - 8, unlink 87 - 10, readlink 89 - 85, chmod 90 - 15, umask 95 166 60,
    gettimeofday 96 169 78, sysinfo 99 179 116, ptrace 101 117 26, getuid 102 174 199,
    getgid 104 176 200, geteuid 107 175 201, getegid 108 177 202, getppid 110 173 64,
    setsid 112 157 66, sigaltstack 131 132 186, prctl 157 167 172, arch_prctl 158 - -,
    tkill 200 130 238, tgkill 234 131 270,
    gettid 186 178 224, time 201 - 13, futex 202 98 240, set_tid_address 218 96 258,
    clock_gettime 228 113 265, clock_nanosleep 230 115 267, exit_group 231 94 252,
    openat 257 56 295, mkdirat 258 34 296, fstatat 262 79 300, unlinkat 263 35 301,
    readlinkat 267 78 305, faccessat 269 48 307, accept4 288 242 364, sendmmsg 307 269 345,
    sendmsg 46 211 370,
    getrandom 318 278 355, memfd_create 319 279 356, llseek - - 140,
    set_thread_area - - 243, socketcall - - 102"""
_NAMES = {
    (architecture, int(number)): name
    for name, *numbers in map(str.split, _CALLS.split(","))
    for architecture, number in zip(("x86-64", "arm64", "x86"), numbers, strict=True)
    if number != "-"
}
_SOCKET_ORDER = "socket bind connect listen accept getsockname - - send recv sendto recvfrom"
_SOCKET_CALLS = dict(enumerate(_SOCKET_ORDER.split(), 1))


def system_call(c: Call, number: int, arguments: list[int]) -> Result:
    """Its result is the kernel's: a negative error number on failure."""
    name = _NAMES.get((c.process.machine.convention.architecture, number & 0xFFFF))
    if name == "socketcall":
        name = _SOCKET_CALLS.get(arguments[0])
        arguments = [c.memory.number(arguments[1] + 4 * index) for index in range(6)]
    if name is None:
        return -_ENOSYS
    c.name, c.given = name, arguments
    c.process.run.called.add(name)
    result = c.process.program.lookup(name).perform(c)
    if result == -1:
        return -c.process.values.get("last error", _ENOSYS)
    return result or 0


@MODELS.add("syscall")
def syscall(c: Call, number: int) -> Result:
    result = system_call(c, number, [c.argument(index) for index in range(1, 7)])
    return max(result, -1) if isinstance(result, int) else result


@MODELS.add("brk")
def brk(c: Call, wanted: int) -> int:
    values = c.process.values
    if "break" not in values:
        values["break"] = values["first break"] = c.process.allocate(_BREAK_SIZE, True, PAGE)
    if 0 <= wanted - values["first break"] <= _BREAK_SIZE:
        values["break"] = wanted
    return values["break"]


@MODELS.add("arch_prctl")
def arch_prctl(c: Call, code: int, address: int) -> int:
    if code != _ARCH_SET_FS:
        return c.fail(22, -1)
    set_thread_pointer(c.process.machine, address, windows=False)
    return 0


@MODELS.add("set_thread_area")
def set_thread_area(c: Call, descriptor: int) -> int:
    entry = set_thread_pointer(c.process.machine, c.memory.number(descriptor + 4), windows=False)
    c.memory.put(descriptor, entry)
    return 0


@MODELS.add("clone", "_ stack")
@MODELS.add("fork vfork", "_")
def clone(c: Call, stack: int) -> int:
    """One script follows the child and another the parent."""
    c.check_progress()
    if c.choose():
        return c.world.process_number("child")
    c.sp = stack or c.sp
    return 0

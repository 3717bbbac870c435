"""POSIX calls that need more than a line of `posix.txt`."""

from luduan_tools.emulation.apis.files import absolute, own_path
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, to_bytes
from luduan_tools.emulation.cpu.memory import PAGE
from luduan_tools.emulation.process import Routine, after
from luduan_tools.emulation.world import ACCOUNT, HARDWARE, OWN_PATH, VERSION

MODELS = Models()


def _run(c: Call, path: int, arguments: list[int]) -> int:
    words = [c.text(word) for word in arguments]
    c.use_text("file", path, access="execute")
    through_shell = len(words) == 3 and words[1].lower() in ("-c", "/c")
    c.use("command", words[2] if through_shell else " ".join(words) or c.text(path))
    return 0


@MODELS.add("execv execve execvp execvpe ^wexecv")
@MODELS.add("posix_spawn posix_spawnp", "_ path _ _ arguments")
@MODELS.add("spawnv spawnvp", "_ path arguments")
def execv(c: Call, path: int, arguments: int) -> int:
    return _run(c, path, c.memory.pointers(arguments) if arguments else [])


@MODELS.add("execl execlp execle spawnl spawnlp")
def execl(c: Call) -> int:
    rest = c.rest("spawn" in c.name)
    path = next(rest)
    return _run(c, path, [word for _, word in zip(range(32), iter(rest.__next__, 0), strict=False)])


@MODELS.add("readlink")
@MODELS.add("readlinkat", "_ path buffer size")
def readlink(c: Call, path: int, buffer: int, size: int) -> int:
    own = c.text(path).endswith("/exe")
    target = to_bytes(own_path(c.process) if own else c.world.text("the file system"))[:size]
    c.write(buffer, target)
    return len(target)


@MODELS.add("realpath")
@MODELS.add("fullpath ^wfullpath", "buffer path")
def realpath(c: Call, path: int, buffer: int) -> int:
    text = own_path(c.process) if c.text(path).endswith("/exe") else absolute(c, c.text(path))
    c.put_text(buffer, text)
    return buffer or c.new_text(text)


@MODELS.add("uname")
def uname(c: Call, out: int) -> int:
    name = c.world.text("the computer's name")
    release = f"{c.world.number(VERSION, 2, 6)}.{len(name)}.0"
    for index, text in enumerate(("Linux", name, release, name, name)):
        c.put_text(out + 65 * index, text)
    return 0


@MODELS.add("getpwuid getpwnam")
def account(c: Call) -> int:
    name, home = (c.new_text(c.world.text(ACCOUNT, part)) for part in ("name", "home"))
    ids = c.world.binary(ACCOUNT, 8)
    return c.process.store(c.memory.pack([name, name]) + ids + c.memory.pack([name, home, home]))


@MODELS.add("sysconf")
def sysconf(c: Call, name: U32) -> int:
    if name in (30, 39):  # _SC_PAGESIZE in glibc and in Android
        return PAGE
    return c.world.number(HARDWARE, 1, 1024, str(name))


@MODELS.add("getauxval")
def getauxval(c: Call, name: U32) -> int:
    """It gives the usual size of a page, and of the rest at most the two oldest features."""
    return PAGE if name == 6 else 3 * (c.process.program.moved and name != 23)  # AT_SECURE


@MODELS.add("prctl")
def prctl(c: Call, option: U32, out: int) -> int:
    if option == 16:  # PR_GET_NAME
        c.put_text(out, c.world.text(OWN_PATH, "name"), 16)
    return 0


@MODELS.add("ptrace")
def ptrace(c: Call, request: U32) -> int:
    """No debugger is attached, so it can ask to be traced, but only once."""
    return c.fail(1, -1) if not request and c.process.ordinal("traced") else 0


@MODELS.add("waitpid wait4", "_ status")
@MODELS.add("wait")
def wait(c: Call, status: int) -> Routine:
    c.check_progress()
    c.memory.put(status, c.world.number("what a command does", 0, 1) << 8, 4)
    return after(None, c.world.process_number("child"))


@MODELS.add("tls_get_addr")
def thread_variable(c: Call, index: int) -> int:
    return c.process.current.local.block + c.memory.number(index + c.word)

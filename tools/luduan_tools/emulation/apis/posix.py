"""POSIX calls that need more than a line of `posix.txt`."""

from luduan_tools.emulation.apis.files import own_path
from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.apis.runtime import each
from luduan_tools.emulation.call import U32, Call, to_bytes
from luduan_tools.emulation.cpu.memory import PAGE

MODELS = Models()

_SIGALRM = 14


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
    text = own_path(c.process) if c.text(path).endswith("/exe") else c.text(path)
    c.put_text(buffer, text)
    return buffer or c.new_text(text)


@MODELS.add("uname")
def uname(c: Call, out: int) -> int:
    name = c.world.text("the computer's name")
    release = f"{c.world.number('the version of the system', 4, 6)}.{len(name)}.0"
    for index, text in enumerate(("Linux", name, release, name, name)):
        c.put_text(out + 65 * index, text)
    return 0


@MODELS.add("getpwuid getpwnam")
def account(c: Call) -> int:
    name, home = (c.new_text(c.world.text("the user's account", part)) for part in ("name", "home"))
    ids = c.world.binary("the user's account", 8)
    return c.process.store(c.memory.pack([name, name]) + ids + c.memory.pack([name, home, home]))


@MODELS.add("sysconf")
def sysconf(c: Call, name: U32) -> int:
    if name in (30, 39):  # _SC_PAGESIZE in glibc and in Android
        return PAGE
    return c.world.number("the computer's hardware", 1, 1024, str(name))


@MODELS.add("signal sysv_signal bsd_signal")
@MODELS.add("sigaction")
def on_signal(c: Call, number: U32, handler: int) -> int:
    if "sigaction" in c.name and handler:
        handler = c.memory.number(handler + 8 * (c.process.program.android and c.word == 8))
    c.process.values["signal", number] = handler
    return 0


@MODELS.add("raise")
@MODELS.add("alarm", "_")
def send_signal(c: Call, number: U32) -> Result:
    handler = c.process.values.get(("signal", number or _SIGALRM), 0)
    if not c.memory.is_code(handler):
        return 0
    if number:
        return each([handler], number)
    if not c.process.ordinal("alarms"):
        c.process.spawn(each([handler], _SIGALRM))
    return 0


@MODELS.add("tls_get_addr")
def thread_variable(c: Call, index: int) -> int:
    return c.process.values.get("thread block", 0) + c.memory.number(index + c.word)


@MODELS.add("mbstowcs")
def widen(c: Call, target: int, source: int, count: int) -> int:
    wide = Call(c.process, c.name, True, c.sp, c.site)
    return wide.put_text(target, c.text(source), count)


@MODELS.add("^wcstombs")
def narrow(c: Call, target: int, source: int, count: int) -> int:
    plain = Call(c.process, c.name, False, c.sp, c.site)
    return plain.put_text(target, c.text(source), count)


@MODELS.add("mbstowcs_s ^wcstombs_s", "done target count source")
def convert_s(c: Call, done: int, target: int, count: int, source: int) -> int:
    c.memory.put(done, (narrow if c.wide else widen)(c, target, source, count) + 1)
    return 0


@MODELS.add("mbtowc mbrtowc")
def widen_one(c: Call, target: int, source: int) -> int:
    code = c.memory.number(source, 1) if source else 0
    c.memory.put(target, code, 2 if c.windows else 4)
    return code != 0


@MODELS.add("wctomb wcrtomb")
def narrow_one(c: Call, target: int, code: int) -> int:
    content = to_bytes(chr(code & 0xFFFF))
    if target:
        c.write(target, content)
    return len(content)

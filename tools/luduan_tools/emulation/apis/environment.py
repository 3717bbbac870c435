"""The command line and the environment's variables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.emulation.apis.files import own_path
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, signed
from luduan_tools.emulation.process import Process
from luduan_tools.emulation.world import COMMAND_LINE

MODELS = Models()

_ARGUMENTS = (1, 2, 1, 4, 1, 3, 1, 2)  # argc in each world
_ALWAYS_SET = frozenset(
    """PATH HOME USER PWD SHELL TEMP TMP APPDATA LOCALAPPDATA PROGRAMDATA USERPROFILE USERNAME
    COMPUTERNAME WINDIR SYSTEMROOT COMSPEC PUBLIC PROGRAMFILES ALLUSERSPROFILE""".split()  # noqa: SIM905
)
_ENVIRONMENT_SITE = 1  # stands for the choice that is made before any call
_MAX_OPTIONS = 128


class _Option(NamedTuple):
    code: int
    takes_value: bool
    flag: int = 0  # where the code is stored, if it is not returned
    place: int = 0  # in the table of long options


class Variables(dict[str, str | None]):
    """Those that the program has set, removed or found."""


def arguments(process: Process) -> list[str]:
    world = process.world
    count = world.given(COMMAND_LINE, _ARGUMENTS[world.variant(COMMAND_LINE)], 1, 128, "count")
    return [own_path(process), *(world.text(COMMAND_LINE, str(n)) for n in range(1, count))]


def variables(process: Process) -> list[str]:
    """For a program that searches its environment itself: one script sets all that it names."""
    names = ["PATH"]
    if process.program.own_getenv and process.world.choose(_ENVIRONMENT_SITE):
        names = process.program.variable_names
    return [f"{name}={process.world.text(f'the environment variable {name}')}" for name in names]


def vector(c: Call, texts: list[str]) -> int:
    return c.process.store(c.memory.pack([*map(c.new_text, texts), 0]))


def _folded(c: Call, name: str) -> str:
    return name.upper() if c.windows else name


def _variable(c: Call, name: str) -> str | None:
    c.use("environment", name)
    held, key = c.process.state(Variables), _folded(c, name)
    if key not in held and (name.upper() in _ALWAYS_SET or c.choose()):
        held[key] = c.world.text(f"the environment variable {name[:80]}")
    return held.get(key)


@MODELS.add("getenv ^wgetenv secure_getenv")
def getenv(c: Call, name: int) -> int:
    value = _variable(c, c.text(name))
    return 0 if value is None else c.new_text(value)


@MODELS.add("GetEnvironmentVariable*")
def get_variable(c: Call, name: int, buffer: int, size: U32) -> int:
    value = _variable(c, c.text(name))
    if value is None:
        return c.fail(203)  # ERROR_ENVVAR_NOT_FOUND
    return c.put_text(buffer, value, size) + (len(value) >= size)


@MODELS.add("getenv_s ^wgetenv_s")
def getenv_s(c: Call, needed: int, buffer: int, size: int, name: int) -> int:
    value = _variable(c, c.text(name))
    c.put_text(buffer, value or "", size)
    c.memory.put(needed, 0 if value is None else len(value) + 1)
    return 0


@MODELS.add("dupenv_s ^wdupenv_s")
def dupenv_s(c: Call, out: int, size: int, name: int) -> int:
    c.memory.put(out, address := getenv(c, name))
    c.memory.put(size, address and len(c.text(address)) + 1)
    return 0


@MODELS.add("setenv")
def set_or_keep(c: Call, name: int, value: int, replaces: U32) -> int:
    return setenv(c, name, value) if replaces or _variable(c, c.text(name)) is None else 0


@MODELS.add("SetEnvironmentVariable* putenv_s")
@MODELS.add("putenv ^wputenv unsetenv", "name")
def setenv(c: Call, name: int, value: int) -> int:
    label, _, joined = c.text(name).partition("=")
    c.process.state(Variables)[_folded(c, label)] = joined or (c.text(value) if value else None)
    return c.name.startswith("Set")


@MODELS.add("ExpandEnvironmentStrings*")
def expand(c: Call, text: int, buffer: int, size: U32) -> int:
    expanded = re.sub(r"%(\w+)%", lambda found: _variable(c, found[1]) or found[0], c.text(text))
    return c.put_text(buffer, expanded, size) + 1


@MODELS.add("GetEnvironmentStrings* GetEnvironmentStrings")
def environment_block(c: Call) -> int:
    return c.new_text("\0".join(variables(c.process)) + "\0")


def command_line(process: Process) -> str:
    return " ".join(arguments(process))


@MODELS.add("GetCommandLine*")
def get_command_line(c: Call) -> int:
    return c.new_text(command_line(c.process))


@MODELS.add("p__acmdln ^p__wcmdln")
def command_line_cell(c: Call) -> int:
    return c.process.store(c.memory.pack([get_command_line(c)]))


@MODELS.add("get_narrow_winmain_command_line ^get_wide_winmain_command_line")
def command_tail(c: Call) -> int:
    return c.new_text(" ".join(arguments(c.process)[1:]))


@MODELS.add("^CommandLineToArgvW")
def split_command(c: Call, line: int, count: int) -> int:
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', c.text(line))]
    c.memory.put(count, len(words), 4)
    if words[:1] != [own_path(c.process)]:
        c.use_text("command", line)
    return vector(c, words)


@MODELS.add("getmainargs ^wgetmainargs")
def main_arguments(c: Call, count: int, listed: int, environment: int) -> int:
    words = arguments(c.process)
    c.memory.put(count, len(words), 4)
    c.memory.put(listed, vector(c, words))
    c.memory.put(environment, initial_environment(c))
    return 0


@MODELS.add("get_initial_narrow_environment ^get_initial_wide_environment")
def initial_environment(c: Call) -> int:
    return vector(c, variables(c.process))


@MODELS.add("p___argc p___argv ^p___wargv")
def argument_cell(c: Call) -> int:
    words = arguments(c.process)
    return c.process.store(c.memory.pack([len(words) if c.name[-1] == "c" else vector(c, words)]))


def _long_options(c: Call, table: int) -> Iterator[_Option]:
    number = c.memory.number
    for index, at in enumerate(range(table, table + _MAX_OPTIONS * 4 * c.word, 4 * c.word)):
        if not table or not number(at):
            return
        code, flag = signed(number(at + 3 * c.word, 4)), number(at + 2 * c.word)
        yield _Option(code, bool(number(at + c.word, 4)), flag, index)


@MODELS.add("getopt", "_ _ letters")
@MODELS.add("getopt_long getopt_long_only", "_ _ letters table index")
def getopt(c: Call, letters: int, table: int, index: int) -> int:
    """Each option is given alone, in a script of its own."""
    options = [_Option(ord(m[1]), bool(m[2])) for m in re.finditer(r"(\w)(:?)", c.text(letters))]
    short = {option.code for option in options}
    options += [long for long in _long_options(c, table) if long.flag or long.code not in short]
    outcome = 0 if c.process.ordinal(c.site) else c.choose(len(options) + 1)
    cells = c.process.program.data_symbols
    c.memory.put(cells.get("optind", 0), 1, 4)
    if not outcome:
        return -1
    option = options[outcome - 1]
    if option.takes_value:
        c.memory.put(cells.get("optarg", 0), c.new_text(c.world.text(COMMAND_LINE, "option")))
    c.memory.put(index, option.place, 4)
    c.memory.put(option.flag, option.code, 4)
    return 0 if option.flag else option.code

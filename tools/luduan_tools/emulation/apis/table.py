"""Every call that is known, by name, and what stands in for the others."""

import re
from importlib.resources import files
from typing import NamedTuple

from luduan_tools.emulation.apis import (
    charsets,
    clock,
    codings,
    containers,
    cpp,
    cryptoapi,
    environment,
    exceptions,
    formatting,
    heap,
    java,
    linux,
    modules,
    openssl,
    ostreams,
    posix,
    registry,
    resources,
    runtime,
    scanning,
    signals,
    signatures,
    sockets,
    streams,
    strings,
    threads,
    throwing,
    urls,
    waiting,
    web,
    windows,
)
from luduan_tools.emulation.apis.models import Model, Result
from luduan_tools.emulation.apis.signatures import Signature
from luduan_tools.emulation.apis.unmodelled import unmodelled
from luduan_tools.emulation.call import Call

_MODULES = (
    *(heap, strings, formatting, scanning, streams, runtime, cpp, codings, openssl, cryptoapi),
    *(environment, sockets, web, posix, linux, windows, registry, modules, java),
    *(signals, exceptions, throwing, threads, waiting),
    *(charsets, clock, resources, urls, containers, ostreams),
)
MODELS = {name: model for module in _MODULES for name, model in module.MODELS.items()}
SIGNATURES = {
    name: signature
    for table in ("c.txt", "posix.txt", "windows.txt")
    for name, signature in signatures.load(table)
}

# Spellings of one function: `_open`, `__isoc99_sscanf`, `fopen64`, `__strcpy_chk`, `__open_2`.
_DECORATION = re.compile(r"^(?:_o_|__isoc\d\d_|_IO_|__libc_)?_*|(?:64)?(?:_unlocked|_chk|_2)?$")


def _stack_words() -> dict[str, int]:
    rows = files("luduan_tools.emulation.apis").joinpath("stdcall.txt").read_text("utf-8")
    words = {}
    for library, count, *names in (row.split() for row in rows.splitlines() if row[0] != "#"):
        words.update(dict.fromkeys(names, int(count)))
        modules.EXPORTS.setdefault(library, []).extend(names)
    return words


_STACK_WORDS = _stack_words() | {"ConnectEx": 7}  # which no library exports


class Api(NamedTuple):
    name: str
    wide: bool
    signature: Signature | None
    model: Model | None
    stack_words: int | None  # what it takes off the stack on 32-bit Windows, if known
    is_method: bool = False

    def perform(self, call: Call) -> Result:
        call.process.machine.steps += 15
        if self.is_method and call.windows and call.word == 4:
            machine = call.process.machine
            owner = machine.get(machine.convention.registers["ecx"])
            call.given = [owner, *map(call.argument, range(4))]
        if self.signature:
            self.signature.record(call)
        if self.model:
            return self.model(call)
        if self.signature:
            return self.signature.perform(call)
        return unmodelled(call, self.stack_words)


def lookup(name: str) -> Api:
    native = "Nt" + name[2:] if name.startswith("Zw") else name.removeprefix("K32")
    method_words = cpp.member_words(name)
    words = _STACK_WORDS.get(native, method_words)
    for spelling in (native, cpp.canonical(name), name.lstrip("_"), _DECORATION.sub("", name)):
        signature, model = SIGNATURES.get(spelling), MODELS.get(spelling)
        if either := model or signature:
            shown = name if spelling in name else spelling
            return Api(shown, either.wide, signature, model, words or 0, method_words is not None)
    return Api(name, False, None, None, words)

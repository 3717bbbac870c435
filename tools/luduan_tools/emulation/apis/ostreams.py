"""libstdc++'s standard output streams. Inlined code keeps their format in the stream itself."""

from luduan_tools.emulation.apis.cpp import bytes_of
from luduan_tools.emulation.apis.files import CONSOLE, stream_of
from luduan_tools.emulation.apis.formatting import integer_bits, integer_text
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, signed
from luduan_tools.emulation.cpu.memory import PAGE, Fault
from luduan_tools.emulation.process import Invoke, Process, Routine

MODELS = Models()

_WIDTH, _FLAGS = 2, 3  # words of `ios_base`
_FILL = {4: 0x74, 8: 0xE0}  # by the size of a word; the locale's `ctype` is two words on
_HEX, _LEFT, _OCTAL, _SHOW_BASE, _UPPER = 0x8, 0x20, 0x40, 0x200, 0x4000
# Mangled integer types, as the length that printf would be given. Every other one is signed.
_INTEGERS = {"s": "h", "t": "h", "i": "", "j": "", "l": "l", "m": "l", "x": "ll", "y": "ll"}


def _standard(process: Process) -> list[int]:
    return [at for name, at in process.program.data_symbols.items() if name.startswith("_ZSt4c")]


def prepare(process: Process) -> None:
    """`std::endl` is often inlined, and looks in the stream's locale for a line end."""
    memory = process.memory
    for stream in () if process.program.static else _standard(process):
        facet = process.store(bytes(7 * memory.word) + b"\1" + bytes(range(256)))
        memory.put(stream, process.allocate(128) + 64)
        memory.put(stream + _FILL[memory.word] + 2 * memory.word, facet)


def _field(c: Call, stream: int, offset: int, size: int = 4) -> int:
    return c.memory.number(stream + offset, size) if stream in _standard(c.process) else 0


@MODELS.add("std::set_flags std::set_w std::set_fill")
def set_format(c: Call, stream: int, value: int) -> Routine:
    if stream not in _standard(c.process):
        raise Fault("it sets the format of a stream that is not modelled")
    if c.name.endswith("flags"):
        yield Invoke(value, [stream])
    elif c.name.endswith("fill"):
        c.memory.put(stream + _FILL[c.word], value, 1)
    else:
        c.memory.put(stream + _WIDTH * c.word, value, 4)
    return stream


def _padded(c: Call, stream: int, content: bytes) -> int:
    if width := min(_field(c, stream, _WIDTH * c.word), PAGE):
        pad = bytes.ljust if _field(c, stream, _FLAGS * c.word) & _LEFT else bytes.rjust
        content = pad(content, width, bytes([_field(c, stream, _FILL[c.word], 1) or 0x20]))
        c.memory.put(stream + _WIDTH * c.word, 0)
    stream_of(c, CONSOLE).write(c, content)
    return stream


@MODELS.add("std::print_text std::print_string std::print_counted std::print_character")
def print_text(c: Call, stream: int, value: int, count: int) -> int:
    types = {"text": "PKc", "counted": "PKcm", "character": "c"}.get(c.name.rpartition("_")[2], "")
    return _padded(c, stream, bytes_of(c, types, value, count))


@MODELS.add("std::print_line_end")
def end_line(c: Call, stream: int) -> int:
    return _padded(c, stream, b"\n")


@MODELS.add(" ".join(f"std::print_number_{letter}" for letter in _INTEGERS))
def print_number(c: Call, stream: int, value: int, high: U32) -> int:
    bits, flags = integer_bits(c, _INTEGERS[c.name[-1]]), _field(c, stream, _FLAGS * c.word)
    value = (value | high << 8 * c.word) % (1 << bits)
    code = ("X" if flags & _UPPER else "x") if flags & _HEX else "o" if flags & _OCTAL else "d"
    if code == "d" and c.name[-1] in "silx":
        value = signed(value, bits)
    text = integer_text(value, "#" * bool(flags & _SHOW_BASE), 0, -1, code)
    return _padded(c, stream, text.encode())

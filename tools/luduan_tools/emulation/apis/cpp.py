"""The parts of the C++ libraries that a program does not carry: allocation and strings.

The string is libstdc++'s: a pointer, a length, and then either a capacity or a short text.
"""

import re
from collections.abc import Callable

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.cpu.memory import MAX_STRING, Fault

MODELS = Models()

_STRING = re.compile(r"_ZNK?St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE(\w+)")
_SHORT = 15
_ERROR = r"\d+(?:\w+_error|invalid_argument|out_of_range)"
# Mangled names, as Itanium's and Microsoft's schemes have them, and the model that each gets.
_RENAMED = {
    r"_Zn[wa][mjy]|\?\?(?:2|_U)@": "malloc",
    r"_Zd[la]Pv|\?\?(?:3|_V)@": "free",
    r"_ZSt\d+__throw_(invalid_argument|out_of_range|(?:logic|runtime)_error)": r"std::throw_\1",
    rf"_ZNSt{_ERROR}C[12]EPKc": "std::error_from_text",
    rf"_ZNSt{_ERROR}C[12]ERKNSt7": "std::error_from_string",
    rf"_ZNSt(?:{_ERROR}|9exception|6thread6_State)D": "std::self",
    r"_ZNKSt\d+\w+_error4whatEv": "std::what",
    r"_ZSt\d+_Rb_tree_(insert|increment|decrement)": r"std::tree_\1",
    r"_ZNSt8__detail15_List_node_base\d_M_(hook|unhook)": r"std::list_\1",
    r"_ZNSt6thread\d+(?:_M_)?(start|join|detach)(?:Ev|_threadESt10)": r"std::thread_\1",
    r"_ZSt9terminatev": "terminate",
    r"_ZSt\d+__throw_|\?_X\w+@std@@": "std::throw",
    r"_ZNSaIcE[CD]|_ZNSt8ios_base4Init|_ZSt21ios_base_library_init|_ZNSo5flushEv": "std::self",
    r"_ZNKSt5ctypeIcE13_M_widen_init|\?(?:flush|_Osfx|setstate|width|tie|flags)@": "std::none",
    r"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc$": "std::print_text",
    r"_ZStlsIcSt11char_traitsIcESaIcEERSt13basic_ostream": "std::print_string",
    r"_ZSt16__ostream_insertIc|_ZNSo5writeEPKc": "std::print_counted",
    r"_ZNSo3putEc|_ZStlsISt11char_traitsIcE\w+S5_c$": "std::print_character",
    r"_ZNSo(?:lsE(?=.$)|9_M_insertI)([ijlmstxy])": r"std::print_number_\1",
    r"_ZNSolsEPFRSt8ios_base": "std::set_flags",
    r"_ZStlsIcSt11char_traitsIcEE\w+St\d_Set(w|fill)": r"std::set_\1",
    r"_ZNSolsEPFRSoS_E|_ZSt4endlIc": "std::print_line_end",
}


def canonical(name: str) -> str:
    if method := _STRING.fullmatch(name):
        # `size_t` is `m`, `y` or `j`, and the compiler makes two of each constructor.
        tail = re.sub(r"^([CD])[012]", r"\1", re.sub(r"^\d+", "", method[1]))
        title, mark, parameters = tail.rpartition("E") if "IP" in tail else tail.partition("E")
        spelled = f"std::string::{title}{mark}{re.sub('[yj]', 'm', parameters)}"
        return spelled if spelled in MODELS else "std::string"
    if name.startswith(("_Z", "?")):
        for pattern, model in _RENAMED.items():
            if found := re.match(pattern, name):
                return found.expand(model)
    return name


def member_words(name: str) -> int | None:
    """How many words a method takes on the stack, where 32-bit Windows passes its object in ecx."""
    if name in ("std::self", "std::what"):  # as the table of an exception's methods has them
        return 0
    if not name.startswith("_ZN") or "_S_" in name:
        return None
    parameters = "f" if name.endswith("_E") else name.rpartition("E")[2]
    words = re.findall(r"[PRKO]*(?:S\d*_|[a-uw-z])", parameters)
    return len(words) + ("substr" in name or "get_allocator" in name)


@MODELS.add("std::string")
def other_method(c: Call) -> None:
    raise Fault("it calls a method of std::string that is not modelled")


@MODELS.add("std::self")
def this(c: Call, owner: int) -> int:
    return owner


@MODELS.add("std::none")
def nothing(c: Call) -> int:
    return 0


@MODELS.add("cxa_guard_acquire")
def guard(c: Call, flag: int) -> int:
    first = not c.memory.number(flag, 1)
    c.memory.put(flag, 1, 1)
    return first


def _held(c: Call, string: int) -> bytes:
    return c.read(c.memory.number(string), c.memory.number(string + c.word))


def _capacity(c: Call, string: int) -> int:
    local = string + 2 * c.word
    return _SHORT if c.memory.number(string) == local else c.memory.number(local)


def _reserve(c: Call, string: int, size: int) -> int:
    if size > 16 * MAX_STRING:
        raise Fault("it makes a string that is too long")
    if size > _capacity(c, string):
        size = max(size, 2 * _capacity(c, string))
        c.memory.put(string, c.process.store(_held(c, string).ljust(size + 1, b"\0")))
        c.memory.put(string + 2 * c.word, size)
    return string


def _assign(c: Call, string: int, content: bytes) -> int:
    _reserve(c, string, len(content))
    c.write(c.memory.number(string), content + b"\0")
    c.memory.put(string + c.word, len(content))
    return string


def _construct(c: Call, string: int, content: bytes) -> int:
    c.write(string, c.memory.pack([string + 2 * c.word, 0]))
    return _assign(c, string, content)


def _append(c: Call, string: int, content: bytes) -> int:
    c.made("joined", content, joined := _held(c, string) + content)
    return _assign(c, string, joined)


def _replace(c: Call, string: int, at: int, length: int, content: bytes) -> int:
    held = _held(c, string)
    return _assign(c, string, held[:at] + content + held[at + length :])


def _filled(count: int, code: int) -> bytes:
    return bytes([code & 0xFF]) * min(count, 16 * MAX_STRING + 1)


def _order(one: bytes, other: bytes) -> int:
    return (one > other) - (one < other)


def _set_length(c: Call, string: int, length: int) -> int:
    c.memory.put(c.memory.number(string) + length, 0, 1)
    return _store(c, string + c.word, length)


def _store(c: Call, address: int, value: int) -> int:
    c.memory.put(address, value)
    return address


def _copy(c: Call, target: int, source: int, count: int) -> int:
    c.write(target, c.read(source, count))
    return target


def _mutate(c: Call, string: int, at: int, length: int, text: int, count: int) -> int:
    """Makes room, and leaves the length to its caller."""
    before = c.memory.number(string + c.word)
    _replace(c, string, at, length, c.read(text, count) if text else _filled(count, 0))
    return _store(c, string + c.word, before)


def _substring(c: Call, first: int, second: int, third: int, fourth: int) -> int:
    machine = c.process.machine
    if machine.convention.link:  # ARM64 passes the place of the result in x8
        place = machine.get(machine.convention.registers["x8"])
        first, second, third, fourth = place, first, second, third
    return _construct(c, first, _held(c, second)[third : third + fourth])


def _among(held: bytes, marks: bytes, start: int, inside: bool, last: bool) -> int:
    places = range(min(start, len(held) - 1), -1, -1) if last else range(start, len(held))
    return next((at for at in places if (held[at] in marks) == inside), -1)


def bytes_of(c: Call, parameters: str, first: int, second: int) -> bytes:
    """The text that a method's last parameters give, by their mangled types."""
    match parameters:
        case "PKc":
            return c.raw(first)
        case "PKcm":
            return c.read(first, second)
        case "c":
            return _filled(1, first)
        case "mc":
            return _filled(first, second)
    content = _held(c, first)
    if parameters == "OS4_":  # it is moved from
        _assign(c, first, b"")
    return content


# Each takes the call, the string, and the next four arguments.
_Method = Callable[[Call, int, int, int, int, int], int]
_METHODS: dict[str, _Method] = {
    "CEv CERKS3_": lambda c, s, *_: _construct(c, s, b""),
    "DEv _M_disposeEv _M_destroyEm shrink_to_fitEv _M_get_allocatorEv": lambda c, s, *_: s,
    "get_allocatorEv _M_check_lengthEmmPKc": lambda c, s, *_: s,
    "c_strEv dataEv _M_dataEv beginEv cbeginEv frontEv": lambda c, s, *_: c.memory.number(s),
    "endEv cendEv": lambda c, s, *_: c.memory.number(s) + len(_held(c, s)),
    "backEv": lambda c, s, *_: c.memory.number(s) + len(_held(c, s)) - 1,
    "ixEm atEm": lambda c, s, a, *_: c.memory.number(s) + a,
    "sizeEv lengthEv": lambda c, s, *_: c.memory.number(s + c.word),
    "emptyEv": lambda c, s, *_: not _held(c, s),
    "capacityEv": lambda c, s, *_: _capacity(c, s),
    "max_sizeEv": lambda c, s, *_: 1 << 30,
    "clearEv": lambda c, s, *_: _assign(c, s, b""),
    "pop_backEv": lambda c, s, *_: _assign(c, s, _held(c, s)[:-1]),
    "reserveEm": lambda c, s, a, *_: _reserve(c, s, a),
    "resizeEmc": lambda c, s, a, b, *_: _assign(c, s, (_held(c, s) + _filled(a, b))[:a]),
    "resizeEm": lambda c, s, a, *_: _assign(c, s, (_held(c, s) + _filled(a, 0))[:a]),
    "eraseEmm _M_eraseEmm": lambda c, s, a, b, *_: _replace(c, s, a, b, b""),
    "insertEmPKc": lambda c, s, a, b, *_: _replace(c, s, a, 0, c.raw(b)),
    "insertEmRKS4_": lambda c, s, a, b, *_: _replace(c, s, a, 0, _held(c, b)),
    "_M_replaceEmmPKcm replaceEmmPKcm": lambda c, s, a, b, t, n: _replace(c, s, a, b, c.read(t, n)),
    "_M_replace_auxEmmmc": lambda c, s, a, b, n, k: _replace(c, s, a, b, _filled(n, k)),
    "_M_mutateEmmPKcm": _mutate,
    "_M_createERmm": lambda c, s, a, *_: c.process.allocate(c.memory.number(a) + 1),
    "_M_local_dataEv _M_use_local_dataEv": lambda c, s, *_: s + 2 * c.word,
    "_M_is_localEv": lambda c, s, *_: c.memory.number(s) == s + 2 * c.word,
    "_M_dataEPc _Alloc_hiderC1EPcRKS3_ _Alloc_hiderC1EPcOS3_": lambda c, s, a, *_: _store(c, s, a),
    "_M_capacityEm": lambda c, s, a, *_: _store(c, s + 2 * c.word, a),
    "_M_lengthEm": lambda c, s, a, *_: _store(c, s + c.word, a),
    "_M_set_lengthEm": lambda c, s, a, *_: _set_length(c, s, a),
    "_S_copyEPcPKcm": lambda c, s, a, b, *_: _copy(c, s, a, b),
    "_S_copy_charsEPcPKcS7_ _S_copy_charsEPcS5_S5_": lambda c, s, a, b, *_: _copy(c, s, a, b - a),
    "substrEmm": lambda c, s, a, b, n, _: _substring(c, s, a, b, n),
    "replaceEmmPKc": lambda c, s, a, b, t, _: _replace(c, s, a, b, c.raw(t)),
    "replaceEmmRKS4_": lambda c, s, a, b, t, _: _replace(c, s, a, b, _held(c, t)),
    "findEcm": lambda c, s, a, b, *_: _held(c, s).find(a & 0xFF, min(b, MAX_STRING)),
    "rfindEcm": lambda c, s, a, b, *_: _held(c, s).rfind(a & 0xFF, 0, min(b, MAX_STRING) + 1),
    "findEPKcm": lambda c, s, a, b, *_: _held(c, s).find(c.raw(a), min(b, MAX_STRING)),
    "findEPKcmm": lambda c, s, a, b, n, _: _held(c, s).find(c.read(a, n), min(b, MAX_STRING)),
    "findERKS4_m": lambda c, s, a, b, *_: _held(c, s).find(_held(c, a), min(b, MAX_STRING)),
}
# Methods that take their text in any of several ways.
_OVERLOADED: dict[str, Callable[[Call, int, bytes], int]] = {
    "C _M_construct": _construct,
    "aS assign _M_assign": _assign,
    "pL append _M_append push_back": _append,
    "compare": lambda c, string, content: _order(_held(c, string), content),
}


def _add(names: str, method: _Method) -> None:
    @MODELS.add(" ".join(f"std::string::{name}" for name in names.split()))
    def model(c: Call, string: int, first: int, second: int, third: int, fourth: int) -> int:
        return method(c, string, first, second, third, fourth)


def _overload(titles: str, parameters: str, action: Callable[[Call, int, bytes], int]) -> None:
    names = (f"{title}E{parameters}{tail}" for title in titles.split() for tail in ("", "RKS3_"))
    _add(" ".join(names), lambda c, s, a, b, *_: action(c, s, bytes_of(c, parameters, a, b)))


def _search(name: str, parameters: str, inside: bool, last: bool) -> None:
    def method(c: Call, string: int, text: int, start: int, count: int, _: int) -> int:
        marks = bytes_of(c, parameters or "PKcm", text, count)
        return _among(_held(c, string), marks, start, inside, last)

    _add(name, method)


for _names, _method in _METHODS.items():
    _add(_names, _method)
for _title, _sense in {
    "find_first_of": (True, False),
    "find_first_not_of": (False, False),
    "find_last_of": (True, True),
    "find_last_not_of": (False, True),
}.items():
    for _parameters in ("PKc", "c", "RKS4_"):
        _search(f"{_title}E{_parameters}m", _parameters, *_sense)
    _search(f"{_title}EPKcmm", "", *_sense)
for _titles, _action in _OVERLOADED.items():
    for _parameters in ("PKc", "PKcm", "c", "mc", "RKS4_", "OS4_"):
        _overload(_titles, _parameters, _action)

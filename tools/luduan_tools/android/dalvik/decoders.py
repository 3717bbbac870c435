"""Keeps what the app's own decoders read, so that their keys and alphabets can be worked out."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik.heap import contents
from luduan_tools.android.dalvik.sightings import Reading
from luduan_tools.android.dalvik.values import Obj, Site, Text, Trace, Value
from luduan_tools.meaning.keys import Keys, Method, Plain, shown

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

_MAX_INPUTS = 48
_MAX_SIZE = 4_096  # of an input that is kept; a longer one is cut
_MAX_LAYERS = 3
_ALLOWANCE = 5_000_000  # for all searches, in the units that `Keys` charges
_ARRAYS = ("[B", "[C", "[I", "[S")


class Decoded(NamedTuple):
    plain: bytes
    inputs: list[bytes]
    site: Site


class Decoders:
    def __init__(self, m: "Machine") -> None:
        self.m = m
        self._allowance = _ALLOWANCE
        self._inputs: dict[str | bytes, None] = {}  # the latest last
        self._decoded: dict[Trace, Decoded] = {}

    def read(self, content: str | bytes) -> None:
        """Copy an input now, since a decoder may overwrite it."""
        content = content[:_MAX_SIZE]
        self._inputs.pop(content, None)
        self._inputs[content] = None
        if len(self._inputs) > _MAX_INPUTS:
            del self._inputs[next(iter(self._inputs))]

    def read_all(self, values: Iterable[Value]) -> None:
        for value in values:
            if type(value) is Text and value.known:
                self.read(value.known)
            elif type(value) is Obj and value.cls in _ARRAYS and type(value.state) is list:
                self.m.fuel -= min(len(value.state), _MAX_SIZE) // 16
                with suppress(TypeError):  # some of it is unknown
                    self.read(bytes([number & 0xFF for number in value.state[:_MAX_SIZE]]))

    def made(self, string: str, trace: Trace) -> None:
        frame = self.m.stack[-1]
        self.read_all(contents(self.m.fields.statics(frame.method.owner).state)[:16])
        plain = _raw(string[:_MAX_SIZE])
        inputs = list(map(_raw, self._inputs))
        self._decoded[trace] = Decoded(plain, inputs, frame.site)

    def secrets(self, used: Iterable[Reading]) -> Iterator[Reading]:
        """A key counts only if it turns an input into a value that is in use."""
        behind = {
            step: reading
            for reading in used
            for step in (reading.trace.history() if reading.trace else ())
            if step in self._decoded
        }
        for step, reading in behind.items():
            plain, inputs, site = self._decoded[step]
            gave = f"gave {reading.value!r:.200}, which reached {reading.about.get('api')}"
            for layer in self._layers(plain, inputs):
                for secret in layer.secrets:
                    value, form = shown(secret)
                    about: dict[str, str | int | bool] = {"algorithm": layer.algorithm, **form}
                    yield Reading(secret.kind, value, site, about, step, steps=(gave,))

    def _layers(self, plain: bytes, inputs: list[bytes]) -> Iterator[Method]:
        for _ in range(_MAX_LAYERS):
            if self._allowance < 0:
                self.m.gaps["some decoders' keys were not worked out: there are too many"] = None
                return
            inputs = [raw for raw in inputs if not plain.startswith(raw)]
            if not (layer := self._identify(plain, inputs)):
                return
            if layer.algorithm == "base64":  # the usual digits may only respell the app's own
                others = [raw for raw in inputs if not raw.startswith(b64encode(plain[:6]))]
                respelt = self._identify(plain, others)
                layer = respelt if respelt and respelt.algorithm == "base64" else layer
            yield layer
            plain = layer.source

    def _identify(self, plain: bytes, inputs: list[bytes]) -> Method | None:
        keys = Keys(b"\0".join([b"", *inputs, b""]), inputs, arrays=inputs, pay=self._pay)
        return keys.identify(Plain(plain))

    def _pay(self, steps: int) -> None:
        self._allowance -= steps


def _raw(content: str | bytes) -> bytes:
    if isinstance(content, bytes):
        return content
    return content.encode("latin-1" if max(content, default="") < "\u0100" else "utf-8", "replace")

"""The chain behind a value: where its bytes were stored, and what decoded them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from luduan_tools.emulation.call import to_text
from luduan_tools.emulation.places import SEARCHED, Places
from luduan_tools.emulation.trace import Made, Trace
from luduan_tools.meaning.keys import Keys, Method, Plain, Secret, shown

_DEPTH = 6
_PART = 5  # bytes of a value that a decoded string must supply to count as part of it
_MAX_MADE = 4000


@dataclass
class Origin:
    steps: list[str] = field(default_factory=list)
    secrets: list[tuple[Secret, str, int]] = field(default_factory=list)  # algorithm and function
    stored: bool = False  # the chain goes back to the file


class Provenance:
    def __init__(self, places: Places, trace: Trace) -> None:
        self.places, self.program, self.trace = places, places.program, trace
        self._identified: dict[bytes, Method | None] = {}

    @cached_property
    def made(self) -> list[Made]:
        """The strings that the run wrote and the file does not hold."""
        affordable = max(100, (1 << 27) // (min(len(self.program.data), SEARCHED) + 1))
        latest = self.trace.made[-min(affordable, _MAX_MADE) :]
        return [made for made in latest if self.places.find(made.content) is None]

    @cached_property
    def _keys(self) -> Keys:
        program, buffers = self.program, self.trace.buffers
        image = range(program.memory.start, program.memory.end)

        def pay(steps: int) -> None:
            program.machine.steps += steps

        return Keys(
            program.data[:SEARCHED],
            [buffer.content for buffer in buffers],
            arrays={buffer.content for buffer in buffers if buffer.bytewise},
            stored={buffer.content for buffer in buffers if buffer.address in image},
            made=[made.content for made in self.made],
            split_constants=bool(program.machine.convention.link),
            holds=lambda content: self.places.find(content) is not None,
            pay=pay,
        )

    def of(self, forms: list[bytes]) -> Origin:
        """The origin of a value, given the ways in which it may be spelled in memory."""
        origin = Origin()
        any(self._follow(form, origin, set(), 0) for form in forms)
        origin.steps = list(dict.fromkeys(origin.steps))
        return origin

    def _follow(self, content: bytes, origin: Origin, seen: set[bytes], depth: int) -> bool:
        """Add the steps that led to these bytes, earliest first, and say whether there were any."""
        self.program.machine.steps += len(self.made) // 8
        if depth > _DEPTH or len(content) < 4 or content in seen or self.places.runner.spent > 1:
            return False
        seen.add(content)
        written = next((made for made in self.made if content in made.content), None)
        if not written and (offset := self.places.find(content)) is not None:
            origin.steps.append(self.places.stored_at(offset))
            origin.steps += [
                d.step for d in self.trace.run.derivations if not d.source and content in d.result
            ][:1]
            origin.stored = True
            return True
        steps = [
            d
            for d in self.trace.run.derivations
            if d.source and content in d.result and content not in d.source
        ]
        if steps and (not written or not steps[0].step.startswith(("joined", "formatted"))):
            for derivation in (
                steps[:4] if steps[0].step.startswith(("joined", "formatted")) else steps[:1]
            ):
                self._follow(derivation.source, origin, seen, depth + 1)
            origin.steps.append(steps[0].step)
            return True
        if written and self._decoded(written, content, origin, seen, depth):
            return True
        if depth and not written and self._explain(Plain(content), 0, origin, seen, depth):
            return True
        found = self._parts(content, origin, seen, depth)
        if written and not found:
            origin.steps += self._inputs(written)
        if written:
            origin.steps.append(f"built by {self.places.function(written.function)}")
        return found or bool(written)

    def _decoded(
        self, made: Made, content: bytes, origin: Origin, seen: set[bytes], depth: int
    ) -> bool:
        before, _, after = made.content.partition(content)
        # The text around it may have been decoded with it, or may be printable by chance.
        plains = (
            Plain(made.content, made.before, made.after),
            Plain(content, made.before + before, after + made.after),
        )
        return any(
            self._explain(plain, made.function, origin, seen, depth)
            for plain in dict.fromkeys(plains)
        )

    def _explain(
        self, plain: Plain, function: int, origin: Origin, seen: set[bytes], depth: int
    ) -> bool:
        if plain.content not in self._identified and self.places.runner.spent < 1:
            self._identified[plain.content] = self._keys.identify(plain, seen)
        if not (decoding := self._identified.get(plain.content)):
            return False
        self._follow(decoding.source, origin, seen, depth + 1)
        using = "".join(f", {secret.kind} {shown(secret)[0]}" for secret in decoding.secrets)
        by = f" by {self.places.function(function)}" if function else ""
        origin.steps.append(f"decoded{by} ({decoding.algorithm}{using})")
        origin.secrets += [(secret, decoding.algorithm, function) for secret in decoding.secrets]
        return True

    def _parts(self, content: bytes, origin: Origin, seen: set[bytes], depth: int) -> bool:
        """Follow the strings that were decoded apart and then put together."""
        results = [d.result.rstrip(b"\0") for d in self.trace.run.derivations if d.source]
        pieces = [
            piece
            for piece in (*(made.content for made in self.made), *results)
            if len(piece) >= _PART
        ]
        # Whatever is written a character at a time leaves all of its beginnings behind.
        inside = [p for p in dict.fromkeys(pieces) if p in content and p != content][-300:]
        parts = [
            p
            for p in inside
            if not any(
                p != q and q.startswith(p) and len(q) <= len(p) + 2 for q in (*inside, content)
            )
        ]
        return any([self._follow(part, origin, seen, depth + 1) for part in parts[:6]])  # noqa: C419

    def _inputs(self, made: Made) -> list[str]:
        """The input of a decoder of no known kind, if it worked in place or the size tells."""
        if in_place := self.places.stored_under(made.address):
            return in_place
        size = len(made.content)
        sized = [b.content for b in self.trace.buffers if size <= len(b.content) <= size + 2]
        found = (self.places.find(content) for content in sized[-20:] if len(set(content)) > 4)
        offsets = {offset for offset in found if offset is not None}
        return [self.places.stored_at(*offsets)] if len(offsets) == 1 else []

    def strings(self) -> Iterator[tuple[str, int]]:
        """The text that the run made, with the function that wrote it unless a library did."""
        for made in self.made:
            # Bytes that are printable by chance are few, and are seldom ended as a string is.
            if made.after.startswith(b"\0") or len(made.content) > 11:
                yield to_text(made.content, wide=made.content[1] == 0), made.function
        for derivation in self.trace.run.derivations:
            if derivation.source and not derivation.step.startswith(("joined", "formatted")):
                for found in re.findall(rb"[\t\n\r -~]{6,}", derivation.result[:65536]):
                    yield found.decode(), 0

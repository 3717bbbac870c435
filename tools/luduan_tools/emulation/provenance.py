"""The chain behind a value: where its bytes were stored, and what decoded them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from luduan_tools.emulation.call import to_bytes, to_text
from luduan_tools.emulation.keys import SEARCHED, Decoding, Keys, Plain, Secret
from luduan_tools.emulation.program import Program
from luduan_tools.emulation.trace import Made, Trace

_DEPTH = 6
_PART = 5  # bytes of a value that a decoded string must supply to count as part of it
_MAX_ANALYSES = 24


@dataclass
class Origin:
    steps: list[str] = field(default_factory=list)
    secrets: list[tuple[Secret, str, int]] = field(default_factory=list)  # algorithm and function
    stored: bool = False  # the chain goes back to the file


def shown(secret: Secret) -> tuple[str, dict[str, str]]:
    """A key as it is reported, and what to say about its form."""
    content = secret.content
    if secret.number:
        return "0x" + content[::-1].hex(), {}
    if re.fullmatch(rb"[ -~]+\0*", content):
        text = content.rstrip(b"\0").decode()
        return text, {"padding": "zeros"} if len(text) < len(content) else {}
    return content.hex(), {"encoding": "hex"}


def spellings(text: str) -> list[bytes]:
    return [to_bytes(text), to_bytes(text, wide=True)]


def stored_at(program: Program, offset: int) -> str:
    sections = (s for s in program.image.sections if 0 <= offset - s.offset < s.size)
    section = next(sections, None)
    return f"stored at file offset {offset:#x}" + (f" in {section.name}" if section else "")


def function_name(program: Program, function: int) -> str:
    address = function - program.bias
    name = program.image.names.get(address)
    if not function:
        return "the start-up code"
    return f"the function {f'{name[:80]} ' if name else ''}at {address:#x}"


class Provenance:
    def __init__(self, program: Program, trace: Trace) -> None:
        self.program, self.trace = program, trace
        self._identified: dict[bytes, Decoding | None] = {}

    @cached_property
    def made(self) -> list[Made]:
        """The strings that the run wrote and the file does not hold."""
        data = self.program.data[:SEARCHED]
        latest = self.trace.made[-max(200, (1 << 27) // (len(data) + 1)) :]
        self.program.machine.steps += len(latest) * (len(data) >> 12)
        return [made for made in latest if made.content not in data]

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self.program, self.trace.buffers, [made.content for made in self.made])

    def of(self, forms: list[bytes]) -> Origin:
        """The origin of a value, given the ways in which it may be spelled in memory."""
        origin = Origin()
        any(self._follow(form, origin, set(), 0) for form in forms)
        origin.steps = list(dict.fromkeys(origin.steps))
        return origin

    def _follow(self, content: bytes, origin: Origin, seen: set[object], depth: int) -> bool:
        """Add the steps that led to these bytes, earliest first, and say whether there were any."""
        if depth > _DEPTH or len(content) < 4 or content in seen:
            return False
        seen.add(content)
        written = next((made for made in self.made if content in made.content), None)
        if not written and (offset := self.program.data.find(content)) >= 0:
            origin.steps.append(stored_at(self.program, offset))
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
            origin.steps.append(f"built by {function_name(self.program, written.function)}")
        return found or bool(written)

    def _decoded(
        self, made: Made, content: bytes, origin: Origin, seen: set[object], depth: int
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
        self, plain: Plain, function: int, origin: Origin, seen: set[object], depth: int
    ) -> bool:
        if plain.content not in self._identified and len(self._identified) < _MAX_ANALYSES:
            self.program.machine.steps += 30_000
            self._identified[plain.content] = self._keys.identify(plain)
        if not (decoding := self._identified.get(plain.content)):
            return False
        self._follow(decoding.source, origin, seen, depth + 1)
        using = "".join(f", {secret.kind} {shown(secret)[0]}" for secret in decoding.secrets)
        by = f" by {function_name(self.program, function)}" if function else ""
        origin.steps.append(f"decoded{by} ({decoding.algorithm}{using})")
        origin.secrets += [(secret, decoding.algorithm, function) for secret in decoding.secrets]
        return True

    def _parts(self, content: bytes, origin: Origin, seen: set[object], depth: int) -> bool:
        """Follow the strings that were decoded apart and then put together."""
        results = [d.result.rstrip(b"\0") for d in self.trace.run.derivations if d.source]
        pieces = [
            piece
            for piece in (*(made.content for made in self.made), *results)
            if len(piece) >= _PART
        ]
        # Whatever is written a character at a time leaves all of its beginnings behind.
        inside = [p for p in dict.fromkeys(pieces) if p in content and p != content]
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
        program, size = self.program, len(made.content)
        if (offset := program.image.offset_of(made.address - program.bias)) is not None:
            return [stored_at(program, offset)]
        sized = (b.content for b in self.trace.buffers if size <= len(b.content) <= size + 2)
        offsets = {
            at
            for content in sized
            if len(set(content)) > 4 and (at := program.data.find(content)) >= 0
        }
        return [stored_at(program, *offsets)] if len(offsets) == 1 else []

    def strings(self) -> Iterator[tuple[str, Made | None]]:
        """The text that the run made, through its own code or through a library."""
        for made in self.made:
            # Bytes that are printable by chance are few, and are seldom ended as a string is.
            if made.after.startswith(b"\0") or len(made.content) > 11:
                yield to_text(made.content, wide=made.content[1] == 0), made
        for derivation in self.trace.run.derivations:
            if derivation.source and not derivation.step.startswith(("joined", "formatted")):
                for found in re.findall(rb"[\t\n\r -~]{6,}", derivation.result[:65536]):
                    yield found.decode(), None

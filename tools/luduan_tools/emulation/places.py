"""Places in the program's file: finding bytes there, and naming them for an analyst."""

from luduan_tools.contract.findings import Location
from luduan_tools.emulation.runner import Runner

SEARCHED = 8 << 20  # bytes of the file in which strings and constants are looked for


class Places:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.program, self.image = runner, runner.program, runner.program.image
        self._offsets: dict[bytes, int | None] = {}

    def find(self, content: bytes) -> int | None:
        """The first offset of these bytes. Searches are paid for, and stop with the budget."""
        if content not in self._offsets:
            data = self.program.data
            if self.runner.spent > 1:
                return None
            offset = data.find(content, 0, SEARCHED)
            self.program.machine.steps += (offset if offset >= 0 else min(len(data), SEARCHED)) >> 9
            self._offsets[content] = offset if offset >= 0 else None
        return self._offsets[content]

    def stored_at(self, offset: int) -> str:
        section = next((s for s in self.image.sections if 0 <= offset - s.offset < s.size), None)
        return f"stored at file offset {offset:#x}" + (f" in {section.name}" if section else "")

    def stored_under(self, address: int) -> list[str]:
        """The same for an address in memory, if the file has bytes for it."""
        offset = self.image.offset_of(address - self.program.bias)
        return [] if offset is None else [self.stored_at(offset)]

    def function(self, address: int) -> str:
        """What to call the function at an address in memory."""
        if not address:
            return "the program's first function"
        address -= self.program.bias
        name = self.image.names.get(address)
        return f"the function {f'{name[:80]} ' if name else ''}at {address:#x}"

    def location(self, address: int) -> Location:
        function = self.image.function_at(address)
        symbol = None if function is None else self.image.names.get(function, f"sub_{function:x}")
        offset = self.image.offset_of(address)
        return Location(address=max(address, 0), offset=offset, symbol=symbol)

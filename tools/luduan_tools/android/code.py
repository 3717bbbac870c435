"""The Dalvik code of a sample, which is an APK or a bare DEX file, and what of it is unread."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from luduan_tools.android.apk import Apk, open_apk
from luduan_tools.android.damage import DAMAGE, cause_of
from luduan_tools.android.dex.file import Dex, dex_files
from luduan_tools.android.dex.sweep import Sweep, sweep
from luduan_tools.android.ownership import Ownership
from luduan_tools.contract.findings import NotApplicable, Skipped
from luduan_tools.contract.sharing import per_sample
from luduan_tools.scan.sniff import sniff


@dataclass(slots=True)
class Code:
    apk: Apk | None = None
    ownership: Ownership = field(default_factory=Ownership)
    files: list[tuple[str | None, Dex]] = field(default_factory=list)  # with the member's name
    gaps: list[Skipped] = field(default_factory=list)

    def add(self, member: str | None, read: Callable[[], bytes]) -> None:
        name = member or "the DEX file"
        try:
            for dex in dex_files(read()):
                self.files.append((member, dex))
                if dex.truncated:
                    self.gaps.append(Skipped(f"{name} is cut short"))
        except DAMAGE as error:
            self.gaps.append(Skipped(f"{name} could not be read: {cause_of(error)}"))

    def shortfalls(self) -> Iterator[Skipped | NotApplicable]:
        yield from self.gaps
        if not (self.files or self.gaps):
            yield NotApplicable("the sample has no Dalvik code")

    def sweeps(
        self, wanted: Callable[[str], bool] | None
    ) -> Iterator[tuple[str | None, Sweep] | Skipped]:
        """The instructions of the wanted classes, a file at a time."""
        for member, dex in self.files:
            swept = sweep(dex, wanted)
            yield from unreadable(member, swept)
            yield member, swept


@per_sample
def code_of(data: bytes) -> Code:
    code = Code()
    kind = sniff(data)
    if kind == "dex":
        code.add(None, lambda: data)
    elif kind == "apk":
        code.apk = apk = open_apk(data)
        code.ownership = Ownership(apk.package)
        code.gaps += apk.gaps()
        for name in apk.dex_names:
            code.add(name, partial(apk.read, name))
    return code


def unreadable(member: str | None, swept: Sweep) -> Iterator[Skipped]:
    prefix = f"{member}: " if member else ""
    if swept.unread_classes:
        count = f"{swept.unread_classes:,} of {swept.dex.class_count:,}"
        yield Skipped(f"{prefix}{count} classes are damaged and were left unread")
    if swept.junk:
        count = f"{len(swept.junk):,} of {len(swept.methods):,}"
        first = symbol_of(swept.dex, swept.junk[0])
        yield Skipped(f"{prefix}{count} methods hold invalid code and were left unread: {first}")


def symbol_of(dex: Dex, method: int) -> str:
    try:
        return dex.symbol(method)
    except DAMAGE:
        return f"method {method}"

"""Opens 7z, RAR, cabinets, disc images and the rarer archives, through 7-Zip's library."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from luduan_tools.archives import rar4
from luduan_tools.archives.allowance import MAX_NAME, Allowance, leftover
from luduan_tools.archives.passwords import LOCKED, Passwords
from luduan_tools.archives.sevenzip import Archive, Listed, Property
from luduan_tools.archives.streams import Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member, Skipped, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

_MAX_MISSES = 4  # members that a password fails on, having opened none, before the next is tried
_CUT, _TRAILING_DATA, _UNSUPPORTED = 1 << 3 | 1 << 5, 1 << 6, 1 << 7 | 1 << 8  # kpv_ErrorFlags
_NO_END_ANCHOR = 1 << 1  # all that a header error means in UDF, and no file needs that anchor


def members(data: bytes, params: Params) -> Iterator[Item]:
    kind = sniff(data)
    title = FORMATS[kind].title
    if kind == "iso":
        yield from _disc(data, params)
    elif data.startswith(rar4.SIGNATURE):
        yield from _read("rar4", title, rar4.comment_as_file(data), params)
    else:
        yield from _read("rar5" if kind == "rar" else kind, title, data, params)


def _disc(data: bytes, params: Params) -> Iterator[Item]:
    """A disc may have two file systems, which need not list the same files."""
    marks = {data[at + 1 : at + 6] for at in range(0x8000, 0x10000, 0x800)}
    if b"CD001" not in marks or marks.isdisjoint((b"NSR02", b"NSR03")):
        yield from _read("iso" if b"CD001" in marks else "udf", "disc image", data, params)
        return
    seen = set()
    for item in _read("udf", "disc's UDF file system", data, params, whole=False):
        if isinstance(item, Member):
            seen.add(hashlib.sha256(item.content).digest())
        yield item
    for item in _read("iso", "disc's ISO 9660 file system", data, params):
        if not (isinstance(item, Member) and hashlib.sha256(item.content).digest() in seen):
            yield item


def _read(
    handler: str, title: str, data: bytes, params: Params, whole: bool = True
) -> Iterator[Item]:
    passwords = Passwords(params.passwords)
    for password in passwords.candidates:
        with Archive(handler, data, password) as archive:
            files = list(islice(archive.files(), params.max_members + 1)) if archive.opened else []
            trouble = _trouble(archive, _NO_END_ANCHOR if handler == "udf" else 0)
            if not trouble and handler == "rar4" and not rar4.is_whole(data):
                trouble = "damaged or cut short"
            if archive.asked_password:
                if trouble and not files:
                    continue
                passwords.worked(password)
            if trouble:
                yield Skipped(f"the {title} is {trouble}")
            yield from _contents(
                archive, files, Allowance(params, [f.size for f in files]), passwords
            )
            yield from passwords.facts()
            if handler == "rar5" and (comment := archive.about(Property.COMMENT)):
                yield Member("CMT", comment.encode())
            if whole and not trouble and (size := archive.about(Property.PHYSICAL_SIZE)):
                yield from leftover(data, size + (archive.about(Property.OFFSET) or 0), len(data))
            return
    yield Skipped(f"the names in the {title} are {LOCKED}")


def _trouble(archive: Archive, harmless: int) -> str | None:
    errors, warnings = archive.about(Property.ERROR_FLAGS), archive.about(Property.WARNING_FLAGS)
    flags = ((errors or 0) | (warnings or 0)) & ~(_TRAILING_DATA | harmless)
    if archive.opened and archive.about(Property.IS_VOLUME):
        return "one volume of several, which Luduan does not join"
    if flags & _CUT:
        return "cut short, or one volume of several"
    if flags & _UNSUPPORTED:
        return "of a variety that Luduan cannot read"
    return "damaged" if flags or not archive.opened or archive.about(Property.ERROR) else None


def _contents(
    archive: Archive, files: list[Listed], allowance: Allowance, passwords: Passwords
) -> Iterator[Item]:
    if allowance.crowded:
        yield allowance.too_many()
    pending: dict[int, Listed] = {}
    left = allowance.left
    passed: Counter[int | None] = Counter()  # what must be expanded to get further in each block
    for file in files[: allowance.members]:
        cost = file.size + passed[file.block]
        if cause := allowance.refusal(file.size) or (cost > left and allowance.spent):
            yield Unread(file.name[:MAX_NAME], cause)
            passed[file.block] += 0 if file.block is None else file.size
        else:
            left -= cost
            del passed[file.block]
            pending[file.position] = file
    clear = {position: file for position, file in pending.items() if not file.encrypted}
    yield from _clear(archive, clear, allowance)
    locked = {position: file for position, file in pending.items() if file.encrypted}
    yield from _locked(archive, locked, allowance, passwords)


def _clear(archive: Archive, pending: dict[int, Listed], allowance: Allowance) -> Iterator[Item]:
    cause = "not reached: 7-Zip's library stopped at an earlier member"
    with closing(archive.extract(list(pending), lambda: allowance.room)) as extracted:
        for position, read in extracted:
            if file := pending.pop(position, None):
                if read.fault is Fault.TOO_LARGE:
                    cause = f"not reached, after a member past a limit: {allowance.overflow()}"
                yield from allowance.report(file.name, read)
    for file in pending.values():
        yield Unread(file.name[:MAX_NAME], cause)


def _locked(
    archive: Archive, pending: dict[int, Listed], allowance: Allowance, passwords: Passwords
) -> Iterator[Item]:
    cause = LOCKED
    for password in passwords.candidates:
        if not pending:
            return
        archive.password = password
        misses, fits = 0, False
        with closing(archive.extract(list(pending), lambda: allowance.room)) as extracted:
            for position, read in extracted:
                if read.fault in (None, Fault.TOO_LARGE, Fault.UNSUPPORTED, Fault.MEMORY):
                    if file := pending.pop(position, None):
                        yield from allowance.report(file.name, read)
                    fits |= read.fault is None and bool(read.content)
                elif (misses := misses + 1) >= _MAX_MISSES and not fits:
                    break
        if fits:
            passwords.worked(password)
            cause = "damaged, or under another password; give that with --password"
    for file in pending.values():
        yield Unread(file.name[:MAX_NAME], cause)

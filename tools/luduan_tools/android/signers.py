"""The certificates that an APK is signed with. Signatures are read, not checked.

Reference: "APK signature scheme v2" and "v3", source.android.com/docs/security/features/apksigning.
"""

import re
import struct
from collections.abc import Iterator

from asn1crypto import cms

from luduan_tools.android.apk import Apk
from luduan_tools.android.damage import DAMAGE, Damaged
from luduan_tools.certificates import describe
from luduan_tools.contract.findings import Fact, Skipped

_BLOCK_MAGIC = b"APK Sig Block 42"
_SCHEMES = {0x7109871A: "v2", 0xF05368C0: "v3", 0x1B93AD61: "v3.1"}
_V1_BLOCK = re.compile(r"META-INF/[^/]*\.(RSA|DSA|EC)", re.IGNORECASE)
_BAD_DER = (*DAMAGE, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def signers(apk: Apk) -> Iterator[Fact | Skipped]:
    try:
        found = [
            {"schemes": sorted(used)} | describe(der) for der, used in certificates(apk).items()
        ]
    except _BAD_DER:
        yield Skipped("the app's signature is damaged, so its signers are unknown")
    else:
        yield Fact("signers", found)


def certificates(apk: Apk) -> dict[bytes, set[str]]:
    """Each signer's certificate, with the schemes that use it."""
    schemes: dict[bytes, set[str]] = {}
    for scheme, certificate in [*_jar_signers(apk), *_block_signers(apk)]:
        schemes.setdefault(certificate, set()).add(scheme)
    return schemes


def _jar_signers(apk: Apk) -> Iterator[tuple[str, bytes]]:
    for name in filter(_V1_BLOCK.fullmatch, apk.names):
        if f"{name.rpartition('.')[0]}.SF" not in apk.names:
            continue  # Android passes over a block that signs nothing
        signed = cms.ContentInfo.load(apk.read(name))["content"]
        chain = [choice.chosen for choice in signed["certificates"]]
        for signer in signed["signer_infos"]:
            wanted = signer["sid"].chosen
            named = [c for c in chain if c.serial_number == wanted["serial_number"].native]
            exact = [c for c in named if c.issuer.native == wanted["issuer"].native]
            yield "v1", (exact or named)[0].dump()


def _block_signers(apk: Apk) -> Iterator[tuple[str, bytes]]:
    data, end = apk.data, apk.directory_offset
    if data[end - 16 : end] != _BLOCK_MAGIC:
        return
    (size,) = struct.unpack_from("<Q", data, end - 24)
    if size > end:
        raise Damaged("the signing block is larger than the file")
    at = end - size
    while at < end - 24:
        size, kind = struct.unpack_from("<QI", data, at)
        if kind in _SCHEMES:
            for signer in _prefixed(_prefixed(data[at + 12 : at + 8 + size], 1)[0]):
                _, chain = _prefixed(_prefixed(signer, 1)[0], 2)
                yield _SCHEMES[kind], _prefixed(chain, 1)[0]
        at += 8 + size


def _prefixed(data: bytes, most: int = 64) -> list[bytes]:
    """Split a sequence of items that each begin with their length."""
    items: list[bytes] = []
    at = 0
    while at < len(data) and len(items) < most:
        (size,) = struct.unpack_from("<I", data, at)
        at += 4 + size
        if at > len(data):
            raise Damaged("a signer runs past the end of its block")
        items.append(data[at - size : at])
    return items

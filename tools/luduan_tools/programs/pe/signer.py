"""Who an Authenticode signature says signed the file. Nothing is validated."""

from typing import Any

from asn1crypto import cms

from luduan_tools.certificates import describe
from luduan_tools.programs.mapped import Damaged, unpack
from luduan_tools.programs.pe.layout import Directory, Pe


def signer(pe: Pe) -> dict[str, Any] | None:
    offset, size = pe.directories[Directory.CERTIFICATES]
    if not (offset and size):
        return None
    if offset + size > len(pe.data):
        raise Damaged("the certificate table is past the end of the file")
    length = min(size, unpack("<I", pe.data, offset)[0])
    try:
        return _identity(pe.data[offset + 8 : offset + length])
    except (ValueError, TypeError, KeyError, IndexError, AttributeError):
        raise Damaged("the signature is not well-formed PKCS #7") from None


def _identity(signature: bytes) -> dict[str, Any]:
    signed = cms.ContentInfo.load(signature)["content"]
    named = signed["signer_infos"][0]["sid"].chosen
    issuer, serial = named["issuer"], named["serial_number"].native
    for certificate in (choice.chosen for choice in signed["certificates"]):
        if certificate.serial_number == serial and certificate.issuer.dump() == issuer.dump():
            return describe(certificate.dump())
    raise Damaged("the signature does not hold its signer's certificate")

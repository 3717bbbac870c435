"""What a signing certificate says of itself. Nothing is validated."""

import hashlib
from typing import Any

from asn1crypto import x509

_SHORT_NAMES = {
    "common_name": "CN",
    "organizational_unit_name": "OU",
    "organization_name": "O",
    "locality_name": "L",
    "state_or_province_name": "ST",
    "country_name": "C",
    "email_address": "EMAILADDRESS",
}


def describe(der: bytes) -> dict[str, Any]:
    certificate = x509.Certificate.load(der)
    subject = dict(_parts(certificate.subject))
    validity = certificate["tbs_certificate"]["validity"]
    return {
        "subject": _written(certificate.subject),
        "common_name": subject.get("CN"),
        "organization": subject.get("O"),
        "organizational_unit": subject.get("OU"),
        "locality": subject.get("L"),
        "state": subject.get("ST"),
        "country": subject.get("C"),
        "email": subject.get("EMAILADDRESS"),
        "issuer": _written(certificate.issuer),
        "serial": f"{certificate.serial_number:x}",
        "not_before": validity["not_before"].native.isoformat(),
        "not_after": validity["not_after"].native.isoformat(),
        "algorithm": certificate["signature_algorithm"]["algorithm"].native,
        "md5": hashlib.md5(der, usedforsecurity=False).hexdigest(),
        "sha1": hashlib.sha1(der, usedforsecurity=False).hexdigest(),
        "sha256": hashlib.sha256(der).hexdigest(),
        "validated": False,
    }


def _parts(name: x509.Name) -> list[tuple[str, str]]:
    pairs = [(part["type"].native, part["value"].native) for rdn in name.chosen for part in rdn]
    return [(_SHORT_NAMES.get(kind, kind), str(value)) for kind, value in pairs]


def _written(name: x509.Name) -> str:
    """In the order that keytool and apksigner print."""
    return ", ".join(f"{kind}={value}" for kind, value in reversed(_parts(name)))

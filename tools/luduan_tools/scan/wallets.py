"""Recognises cryptocurrency addresses, by their checksums where that needs no Keccak."""

import hashlib

_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BECH32_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)  # BIP 173
_BECH32_RESIDUES = (1, 0x2BC830A3)  # BIP 173 and BIP 350

_DIGIT = "[1-9A-HJ-NP-Za-km-z]"
PATTERN = (
    rf"[13T]{_DIGIT}{{32,33}}|(?:bc|ltc)1[{_BECH32}]{{39,59}}"
    rf"|0x[0-9a-fA-F]{{40}}|[48][0-9AB]{_DIGIT}{{93}}"
)


def is_wallet(text: str) -> bool:
    """Whether a match of `PATTERN` is an address."""
    if text.startswith("0x"):  # Ethereum
        return len(set(text.lower())) > 10
    if text.startswith(("bc1", "ltc1")):
        return _bech32_holds(text)
    if len(text) == 95:  # Monero
        return len(set(text)) > 30
    number = 0
    for digit in text:
        number = number * 58 + _BASE58.index(digit)
    if number >> 200:
        return False
    raw = number.to_bytes(25)
    return hashlib.sha256(hashlib.sha256(raw[:-4]).digest()).digest()[:4] == raw[-4:]


def _bech32_holds(text: str) -> bool:
    prefix, _, body = text.partition("1")
    codes = prefix.encode()
    residue = 1
    for value in (*(c >> 5 for c in codes), 0, *(c & 31 for c in codes), *map(_BECH32.index, body)):
        top, residue = residue >> 25, (residue & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate(_BECH32_GENERATOR):
            residue ^= term * (top >> bit & 1)
    return residue in _BECH32_RESIDUES

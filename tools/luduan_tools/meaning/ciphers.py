"""Ciphers and digests by name, for the calls that use them and for checking keys."""

import hashlib
import hmac
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from Crypto.Cipher import AES, ARC2, ARC4, DES, DES3, Blowfish, ChaCha20

_BLOCK_CIPHERS: dict[str, Any] = {"aes": AES, "des": DES, "3des": DES3, "rc2": ARC2, "bf": Blowfish}


class Unsupported(Exception):
    """A program asked for an algorithm that is not here. The text is for an analyst."""


@dataclass
class Cipher:
    """A key and a mode. The state carries over from one call to the next until `restart`."""

    algorithm: str
    key: bytes = b""
    mode: str = "cbc"
    iv: bytes = b""
    pads: bool = True
    _engine: Any = field(default=None, init=False)

    @property
    def block(self) -> int:
        """What the length of its input must be a multiple of."""
        whole = self.algorithm in _BLOCK_CIPHERS and self.mode in ("ecb", "cbc")
        return _BLOCK_CIPHERS[self.algorithm].block_size if whole else 1

    @property
    def title(self) -> str:
        return (
            f"{self.algorithm}-{self.mode}" if self.algorithm in _BLOCK_CIPHERS else self.algorithm
        )

    def restart(self) -> None:
        self._engine = None

    def _start(self) -> Any:
        if self.algorithm == "rc4":
            return ARC4.new(self.key)
        if self.algorithm == "chacha20":  # OpenSSL's IV is a block counter and then the nonce
            engine = ChaCha20.new(
                key=self.key, nonce=self.iv[-12:] if len(self.iv) > 8 else self.iv
            )
            engine.seek(64 * int.from_bytes(self.iv[:-12], "little"))
            return engine
        family = _BLOCK_CIPHERS[self.algorithm]
        iv = self.iv.ljust(family.block_size, b"\0")[: family.block_size]
        options: dict[str, Any] = {
            "ecb": {},
            "ctr": {"nonce": b"", "initial_value": iv},
            "gcm": {"nonce": self.iv},
            "cfb": {"iv": iv, "segment_size": 8 * family.block_size},
        }.get(self.mode, {"iv": iv})
        return family.new(self.key, getattr(family, f"MODE_{self.mode.upper()[:3]}"), **options)

    def apply(self, content: bytes, encrypts: bool, final: bool) -> bytes | None:
        """The result, or None if the key, the length or the padding will not do."""
        padded = final and self.pads and self.block > 1
        if padded and encrypts:
            content += bytes([count := self.block - len(content) % self.block]) * count
        try:
            self._engine = self._engine or self._start()
            result: bytes = (self._engine.encrypt if encrypts else self._engine.decrypt)(content)
        except (KeyError, AttributeError):
            raise Unsupported(f"it uses the cipher {self.title}, which is not modelled") from None
        except (ValueError, TypeError):
            return None
        if final:
            self.restart()
        if padded and not encrypts:
            count = result[-1] if result else 0
            sound = 0 < count <= self.block and result.endswith(bytes([count]) * count)
            return result[:-count] if sound else None
        return result


@dataclass
class Digest:
    algorithm: str
    key: bytes | None = None
    content: bytes = b""

    def value(self) -> bytes:
        if self.algorithm not in _DIGESTS:
            raise Unsupported(f"it uses the digest {self.algorithm}, which is not modelled")
        if self.key is not None:
            return hmac.digest(self.key, self.content, self.algorithm)
        return bytes(_DIGESTS[self.algorithm](self.content).digest())


_DIGESTS: dict[str, Callable[[bytes], Any]] = {
    name: getattr(hashlib, name) for name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
}

# The library imports each mode at its first use, which a confined process cannot do.
for _mode in ("ecb", "cbc", "cfb", "ofb", "ctr", "gcm"):
    Cipher("aes", bytes(16), _mode, bytes(16)).apply(bytes(16), True, False)

"""Works out a decoder's key from what it read and made, by making the one from the other."""

import base64
import re
import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from luduan_tools.meaning.ciphers import Cipher
from luduan_tools.meaning.tea import DELTA, MASK, tea, xtea, xxtea

Bytes = NDArray[np.uint8]

_EVIDENCE = 5  # bytes that must fit a key besides those that gave it
_MAX_READ = 96 << 10  # the latest bytes that a run read, among which its input is looked for
_MAX_PERIOD, _MAX_WORDS = 64, 64
_MAX_CANDIDATES = 160
_STANDARD = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_LONG_WORD = re.compile(rb"(?<![!-~])[!-~]{64,}")
_TEXT = re.compile(rb"[ -~]+")
_RC4_DROPS = (0, 256, 512, 768, 1024, 3072)
_OPERATIONS: dict[str, Callable[[Bytes, Bytes], Bytes]] = {
    "xor": np.bitwise_xor,
    "add": np.subtract,
}


class Plain(NamedTuple):
    """A decoder's output, with what lay around it in memory."""

    content: bytes
    before: bytes = b""
    after: bytes = b""


class Secret(NamedTuple):
    kind: str
    content: bytes
    number: bool = False  # it is in the code as a constant, and not in memory as bytes


class Method(NamedTuple):
    algorithm: str
    source: bytes
    secrets: tuple[Secret, ...] = ()


def _array(content: bytes) -> Bytes:
    return np.frombuffer(content, np.uint8)


def _xor(one: bytes, other: bytes) -> bytes:
    size = min(len(one), len(other))
    return (int.from_bytes(one[:size]) ^ int.from_bytes(other[:size])).to_bytes(size)


def _by_character(key: bytes, plain: Plain) -> bool:
    """Whether it is one byte, applied to each character of a wide string."""
    return len(key) == 2 and key.count(0) == 1 and not any(plain.content[1::2])


def _places(blob: bytes, part: bytes) -> Iterator[int]:
    at = blob.find(part)
    for _ in range(64):
        if at < 0:
            return
        yield at
        at = blob.find(part, at + 1)


def shown(secret: Secret) -> tuple[str, dict[str, str]]:
    """A key as it is reported, and what to say about its form."""
    content = secret.content
    if secret.number:
        return "0x" + content[::-1].hex(), {}
    if re.fullmatch(rb"[ -~]+\0*", content):
        text = content.rstrip(b"\0").decode()
        return text, {"padding": "zeros"} if len(text) < len(content) else {}
    return content.hex(), {"encoding": "hex"}


class Keys:
    def __init__(
        self,
        file: bytes,
        buffers: Iterable[bytes],
        *,
        arrays: Collection[bytes] = (),
        stored: Collection[bytes] = (),
        made: Iterable[bytes] = (),
        split_constants: bool = False,
        holds: Callable[[bytes], bool] | None = None,
        pay: Callable[[int], None] = lambda steps: None,
    ) -> None:
        """`buffers` are what the program read, and `made` the strings that it wrote.

        Of the buffers, `arrays` were read a byte at a time and `stored` from the file's own image.
        With `split_constants`, a 32-bit constant need not be whole in the code. `holds` says
        whether the file has some bytes, and `pay` is told the cost of each search.
        """
        self.file, self.made, self._arrays, self._in_image = file, made, arrays, stored
        self.split_constants, self._holds, self._pay = (
            split_constants,
            holds or file.__contains__,
            pay,
        )
        self.buffers = list(dict.fromkeys(buffers))
        self.blob = bytes(8).join(self.buffers)[-_MAX_READ:]

    def identify(self, plain: Plain, later: Collection[bytes] = ()) -> Method | None:
        """How this was made from bytes that the run read, if by a known method.

        `later` were made from it. XOR undoes itself, so they would fit as its source.
        """
        if len(set(plain.content)) < 4:
            return None
        tests = [self._periodic, self._coded, self._peeled, self._sparing]
        # Text that was put together from what the file holds is not worth the costly tests.
        pieces = [plain.content[at : at + 8] for at in range(0, min(len(plain.content), 80) - 7, 8)]
        if not pieces or sum(map(self._holds, pieces)) < 0.6 * len(pieces):
            tests += [self._long_xor, self._rc4, self._tea, self._block, self._chacha, self._xxtea]
            self._pay(20_000 + 4 * len(self.blob))
        self._pay(1000 + len(self.blob) // 4)
        methods = filter(None, (test(plain) for test in tests))
        return next((m for m in methods if not any(m.source in text for text in later)), None)

    def _periodic(self, plain: Plain) -> Method | None:
        """Under a repeating key, bytes one period apart differ as they do in the plain text."""
        text, blob = _array(plain.content), _array(self.blob)
        for period in range(1, min(len(text) - _EVIDENCE + 1, len(blob) - 1, _MAX_PERIOD) + 1):
            for name, undo in _OPERATIONS.items():
                pattern = undo(text[period:], text[:-period]).tobytes()
                if len(pattern) - pattern.count(0) < _EVIDENCE - 1:
                    continue
                for at in _places(undo(blob[period:], blob[:-period]).tobytes(), pattern):
                    stream = undo(text, blob[at : at + len(text)]).tobytes()
                    key = stream[:period]
                    recased = key in (b" ", b"\xe0") and plain.content.isalpha()
                    if (4 * key.count(0) <= period or _by_character(key, plain)) and not recased:
                        found = self._phased(name, key, plain, at)
                        if self._is_borne_out(found, period):
                            return found
        return None

    def _is_borne_out(self, found: Method, period: int) -> bool:
        """Two texts that are much alike differ by a long key, which the program does not hold."""
        key = found.secrets[0].content
        if period == 1 or len(found.source) >= 3 * period + _EVIDENCE:
            return True
        return key in self._arrays or (b"\0" not in key and self._holds(key))

    def _peeled(self, plain: Plain) -> Method | None:
        """A compiler may take the first turn out of a loop, and work it out beforehand."""
        content, before, after = plain
        return self._periodic(Plain(content[1:], before + content[:1], after))

    def _sparing(self, plain: Plain) -> Method | None:
        """XOR that leaves a byte alone if it is the key, so that no terminator is made."""
        for key in sorted(set(plain.content) - {0}) if len(plain.content) > 2 * _EVIDENCE else ():
            source = bytes(byte if byte in (0, key) else byte ^ key for byte in plain.content)
            if source in self.blob:
                return Method("xor", source, (Secret("key", bytes([key]), True),))
        return None

    def _phased(self, name: str, key: bytes, plain: Plain, at: int) -> Method:
        """The string may start part of the way through what was decoded, and so through the key."""
        source = self.blob[at : at + len(plain.content)]
        for byte, stored in zip(
            plain.before[::-1], self.blob[max(at - 256, 0) : at][::-1], strict=False
        ):
            if (byte ^ stored if name == "xor" else byte - stored & 0xFF) != key[-1]:
                break
            key = key[-1:] + key[:-1]
        negated = bytes(-byte & 0xFF for byte in key)
        if name == "add" and (negated in self.blob if len(key) > 1 else key[0] > 0x80):
            name, key = "subtract", negated
        turns = [key[n:] + key[:n] for n in range(len(key))]
        held = [t for t in turns if t in self.buffers] or [
            t for t in turns if len(t) > 2 and self._holds(t)
        ]
        key = held[0] if held else key
        key = key.strip(b"\0") if _by_character(key, plain) else key
        number = len(key) == 1 or (
            len(key) in (2, 4, 8) and not key.isalnum() and key not in self._arrays
        )
        return Method(name, source, (Secret("key", key, number),))

    @cached_property
    def _stored(self) -> list[bytes]:
        """Short buffers, with first those that the file holds or that are text."""
        short = [buffer for buffer in self.buffers if len(buffer) <= 256 and len(set(buffer)) > 2]
        short += [text for text in self.made if len(text) <= 256]
        short = [*short, *(part for buffer in short if (part := buffer.partition(b"\0")[0]))]

        ranked = sorted(dict.fromkeys(short[-4000:]), key=lambda b: (self._tier(b), len(b)))
        return [buffer for buffer in ranked if len(buffer) > 2]

    def _tier(self, buffer: bytes) -> int:
        """0 for the likeliest keys. The stack is full of pointers and of scraps."""
        if buffer.count(0) * 4 > len(buffer):
            return 3
        likely = buffer in self._in_image or _TEXT.fullmatch(buffer)
        return int(len(buffer) <= 4) if likely else 2

    def _is_plausible(self, key: bytes) -> bool:
        return key in self._in_image or key in self._arrays or self._tier(key) < 3

    def _windows(self, size: int) -> list[bytes]:
        """Pieces of one size: whole buffers, then their starts and ends, then from within."""
        long = [b for b in (*self._stored, *self.buffers) if len(b) >= size]
        found = []
        for _, group in groupby(long, lambda buffer: self._tier(buffer) > 1):
            tier = list(group)
            found += [b for b in tier if len(b) == size] + [b[:size] for b in tier]
            found += [b[-size:] for b in tier]
        found += [b[at : at + size] for b in long for at in range(4, min(len(b) - size, 64), 4)]
        found += [b.ljust(size, b"\0") for b in self._stored if len(b) < size and b.isalnum()]
        varied = (piece for piece in dict.fromkeys(found) if len(set(piece)) > min(size // 3, 5))
        return list(islice(varied, _MAX_CANDIDATES))

    def _long_xor(self, plain: Plain) -> Method | None:
        """A key of text that is too long to be seen repeating."""
        long = (key for key in self._stored if len(key) > _EVIDENCE)
        texts = islice(filter(_TEXT.fullmatch, long), 2 * _MAX_CANDIDATES)
        for key in texts if len(plain.content) > _EVIDENCE else ():
            source = _xor(plain.content, key * (len(plain.content) // len(key) + 1))
            if source.count(0) <= max(2, len(source) // 5) and source in self.blob:
                whole = re.search(
                    rb"(?<![ -~])" + re.escape(key) + rb"[ -~]{0,200}(?=\0)", self.file
                )
                if whole and not _TEXT.fullmatch(source):
                    return Method("xor", source, (Secret("key", whole[0]),))
        return None

    @cached_property
    def _alphabets(self) -> list[bytes]:
        found = [*(word[-65:] for word in _LONG_WORD.findall(self.file)), *self.made, *self.buffers]
        found += [text[1:] for text in found if len(text) == 65]
        return [
            *dict.fromkeys(a[:64] for a in found if 64 <= len(a) <= 65 and len(set(a[:64])) == 64)
        ]

    def _coded(self, plain: Plain) -> Method | None:
        whole = plain.content[: len(plain.content) // 3 * 3]
        if len(whole) < 6:
            return None
        digits = base64.b64encode(whole)
        fitting = [
            a
            for a in self._alphabets
            if digits.translate(bytes.maketrans(_STANDARD, a))[2:] in self.blob
        ]
        if fitting:
            source = digits.translate(bytes.maketrans(_STANDARD, fitting[0]))
            return Method("base64", source, (Secret("alphabet", fitting[0]),) * (len(fitting) == 1))
        hexadecimal = plain.content.hex().encode()
        forms = [("base64", digits), ("hex", hexadecimal), ("hex", hexadecimal.upper())]
        forms.append(("reversal", plain.content[::-1]))
        return next((Method(name, source) for name, source in forms if source in self.blob), None)

    @cached_property
    def _rc4_streams(self) -> list[tuple[bytes, bytes]]:
        zeros = bytes(_RC4_DROPS[-1] + 256)
        keys = [key for key in self._stored[: 2 * _MAX_CANDIDATES] if self._is_plausible(key)]
        return [(key, Cipher("rc4", key).apply(zeros, False, True) or b"") for key in keys]

    def _rc4(self, plain: Plain) -> Method | None:
        if len(plain.content) <= _EVIDENCE:
            return None
        fitting = []
        for key, stream in self._rc4_streams:
            for drop in _RC4_DROPS:
                source = _xor(plain.content[:256], stream[drop : drop + 256])
                if source and source in self.blob:
                    fitting.append(Method("rc4", source, (Secret("key", key),)))
        # A key that is repeated to fill a buffer works as the key itself does.
        return min(fitting, key=lambda found: len(found.secrets[0].content), default=None)

    @cached_property
    def _may_be_tea(self) -> bool:
        constants = DELTA, -DELTA & MASK, DELTA * 32 & MASK
        return self.split_constants or any(self._holds(struct.pack("<I", c)) for c in constants)

    def _xxtea(self, plain: Plain) -> Method | None:
        """Its block is the whole message, which may end in a terminator, padding or a length."""
        whole, least = plain.content + plain.after, max((len(plain.content) + 3) // 4, 2)
        if least > _MAX_WORDS or not self._may_be_tea:
            return None
        for key in self._windows(16)[: _MAX_CANDIDATES // 2]:
            self._pay(100 * least)
            for count in range(least, min(least + 2, len(whole) // 4) + 1):
                if (source := xxtea(whole[: 4 * count], key)) in self.blob:
                    return Method("xxtea", source, (Secret("key", key),))
        return None

    def _tea(self, plain: Plain) -> Method | None:
        block = (plain.content + plain.after)[:8]
        if len(block) < 8 or not self._may_be_tea:
            return None
        for key in self._windows(16):
            for order in "<>":
                left, right = struct.unpack(f"{order}2I", block)
                for schedule in dict.fromkeys(struct.unpack(f"{o}4I", key) for o in ("<", order)):
                    for name, encrypt in (("tea", tea), ("xtea", xtea)):
                        for result in encrypt(left, right, schedule):
                            if (source := struct.pack(f"{order}2I", *result)) in self.blob:
                                return Method(name, source, (Secret("key", key),))
        return None

    def _block(self, plain: Plain) -> Method | None:
        """AES. Once the key is right, what is left over in the first block is the IV."""
        first = (plain.content + plain.after)[:16]
        blocks = self._windows(16)
        if len(first) < 16 or not blocks:
            return None
        joined, known = b"".join(blocks), {*blocks, bytes(16)}
        starts = {block[:6] for block in blocks} | {buffer[:6] for buffer in self.buffers}
        for key in (*blocks, *self._windows(32), *self._windows(24)):
            secret, cipher = Secret("key", key), Cipher("aes", key, "ecb", pads=False)
            forward = cipher.apply(first + joined, True, True) or b""
            if forward[:16] in known or forward[:16] in self.blob:
                return Method("aes", forward[:16], (secret,))
            chained = _xor(cipher.apply(joined, False, True) or b"", first * len(blocks))
            counted = _xor(forward[16:], first * len(blocks))
            for at in range(0, len(joined), 16):
                if (iv := chained[at : at + 16]) in known:
                    return Method("aes", joined[at : at + 16], (secret, Secret("iv", iv)))
                if counted[at : at + 6] in starts:
                    source = counted[at : at + min(len(plain.content), 16)]
                    return Method("aes", source, (secret, Secret("iv", joined[at : at + 16])))
        return None

    def _chacha(self, plain: Plain) -> Method | None:
        if len(plain.content) <= _EVIDENCE or not (b"nd 3" in self.blob or self._holds(b"nd 3")):
            return None
        states = [self.blob[at + 16 : at + 64] for at in _places(self.blob, b"expand 32-byte k")]
        pairs = [(state[:32], state[36:]) for state in states]
        pairs += [
            (key, nonce) for key in self._windows(32)[:24] for nonce in self._windows(12)[:24]
        ]
        for key, nonce in dict.fromkeys(pairs):
            stream = Cipher("chacha20", key, iv=nonce).apply(bytes(128), False, True) or b""
            for start in (0, 64):
                source = _xor(plain.content[:64], stream[start:])
                if source and source in self.blob:
                    return Method("chacha20", source, (Secret("key", key), Secret("iv", nonce)))
        return None

"""Windows cryptography: CryptoAPI, CNG, and the RC4 in advapi32."""

from dataclasses import dataclass, replace

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.apis.openssl import crypt, derive
from luduan_tools.emulation.call import I32, U32, Call, to_text
from luduan_tools.emulation.world import RANDOMNESS
from luduan_tools.meaning.ciphers import Cipher, Digest

MODELS = Models()

# ALG_ID values, with each cipher's usual key size.
_CIPHERS = {
    0x6601: ("des", 8),
    0x6602: ("rc2", 16),
    0x6603: ("3des", 24),
    0x660E: ("aes", 16),
    0x660F: ("aes", 24),
    0x6610: ("aes", 32),
    0x6611: ("aes", 16),
    0x6801: ("rc4", 16),
}
_DIGESTS = {0x8003: "md5", 0x8004: "sha1", 0x800C: "sha256", 0x800D: "sha384", 0x800E: "sha512"}
_MODES = {1: "cbc", 2: "ecb", 3: "ofb", 4: "cfb8"}
_PLAIN_BLOB = 8
_KP_IV, _KP_MODE = 1, 4
_HP_VALUE, _HP_SIZE = 2, 4
_BAD_DATA, _INVALID_PARAMETER = 0x8009_0005, 0xC000_000D
_BLOCK_PADDING = 1


def _new_key(c: Call, cipher: Cipher, out: int, address: int = 0) -> None:
    c.use_bytes("key", cipher.key, address, algorithm=cipher.algorithm)
    c.memory.put(out, c.process.handle(cipher))


@MODELS.add("CryptImportKey", "_ blob size _ _ out")
def import_key(c: Call, blob: int, size: U32, out: int) -> int:
    name = _CIPHERS.get(c.memory.number(blob + 4, 4), ("rsa", 0))[0]
    if c.memory.number(blob, 1) == _PLAIN_BLOB:
        length = min(c.memory.number(blob + 8, 4), 256)
        _new_key(c, Cipher(name, c.read(blob + 12, length)), out, blob + 12)
    else:
        c.use("algorithm", name)
        c.memory.put(out, c.process.handle())
    return 1


@MODELS.add("CryptGenKey", "_ algorithm _ out")
def generate_key(c: Call, algorithm: U32, out: int) -> int:
    name, size = _CIPHERS.get(algorithm, ("aes", 16))
    _new_key(c, Cipher(name, c.world.binary(RANDOMNESS, size, "key")), out)
    return 1


@MODELS.add("CryptCreateHash", "_ algorithm _ _ out")
def create_hash(c: Call, algorithm: U32, out: int) -> int:
    c.use("algorithm", name := _DIGESTS.get(algorithm, hex(algorithm)))
    c.memory.put(out, c.process.handle(Digest(name)))
    return 1


@MODELS.add("CryptGetHashParam")
def hash_parameter(c: Call, handle: int, which: U32, out: int, size: int) -> int:
    if not (digest := c.process.find(handle, Digest)) or which not in (_HP_VALUE, _HP_SIZE):
        return 0
    value = digest.value() if which == _HP_VALUE else c.memory.pack([len(digest.value())], 4)
    if out:
        c.write(out, value)
    c.memory.put(size, len(value), 4)
    return 1


@MODELS.add("CryptDeriveKey", "_ algorithm handle flags out")
def derive_key(c: Call, algorithm: U32, handle: int, flags: U32, out: int) -> int:
    if not (digest := c.process.find(handle, Digest)) or algorithm not in _CIPHERS:
        return 0
    name, size = _CIPHERS[algorithm]
    value = digest.value()
    if name in ("aes", "3des") and digest.algorithm in ("md5", "sha1"):
        # As its documentation says, a short digest is stretched by hashing two paddings of it.
        pads = (bytes(byte ^ pad for byte in value.ljust(64, b"\0")) for pad in (0x36, 0x5C))
        value = b"".join(replace(digest, content=pad).value() for pad in pads)
    size = (flags >> 19 if name in ("rc2", "rc4") else 0) or size
    c.use_bytes("password", digest.content)
    c.use_bytes("key", digest.content, algorithm=name, role=f"hashed with {digest.algorithm} first")
    c.memory.put(out, c.process.handle(Cipher(name, value[:size])))
    return 1


@MODELS.add("CryptSetKeyParam")
def key_parameter(c: Call, handle: int, which: U32, value: int) -> int:
    if cipher := c.process.find(handle, Cipher):
        if which == _KP_IV:
            cipher.iv = c.read(value, 16 if cipher.algorithm == "aes" else 8)
            c.use_bytes("iv", cipher.iv, value, algorithm=cipher.algorithm)
        elif which == _KP_MODE:
            cipher.mode = _MODES.get(c.memory.number(value, 4), "unknown")
        cipher.restart()
    return 1


@MODELS.add("CryptDuplicateKey", "handle _ _ out")
def duplicate_key(c: Call, handle: int, out: int) -> int:
    cipher = c.process.find(handle, Cipher)
    c.memory.put(out, c.process.handle(cipher and replace(cipher)))
    return 1


@MODELS.add("CryptDecrypt CryptEncrypt", "handle _ final _ buffer size")
def crypt_in_place(c: Call, handle: int, final: I32, buffer: int, size: int) -> int:
    length = c.memory.number(size, 4)
    content = c.read(buffer, length) if buffer else bytes(min(length, 1 << 16))
    if cipher := c.process.find(handle, Cipher):
        result = crypt(
            c, cipher if buffer else replace(cipher), content, "Enc" in c.name, bool(final)
        )
    else:
        result = c.world.binary("a key that is not modelled", min(length, 1 << 16))
    if result is None:
        return c.fail(_BAD_DATA)
    if buffer:
        c.write(buffer, result)
    c.memory.put(size, len(result), 4)
    return 1


@MODELS.add("SystemFunction032 SystemFunction033")
def rc4_in_place(c: Call, data: int, key: int) -> int:
    (buffer, content), (address, secret) = (
        (start := c.memory.number(at + 8), c.read(start, c.memory.number(at, 4)))
        for at in (data, key)
    )
    c.use_bytes("key", secret, address, algorithm="rc4")
    c.write(buffer, crypt(c, Cipher("rc4", secret), content, False, True) or b"")
    return 0


@dataclass
class _Provider:
    algorithm: str
    keyed: bool
    mode: str = "cbc"


class _Chained(set[bytes]):
    """The blocks that CNG has left in place of an IV, for the next call to go on from."""


def _wide(c: Call, address: int) -> str:
    return to_text(c.memory.string(address, 2), wide=True)


@MODELS.add("BCryptOpenAlgorithmProvider", "out name _ flags")
def open_provider(c: Call, out: int, name: int, flags: U32) -> int:
    c.memory.put(out, c.process.handle(_Provider(_wide(c, name).lower(), bool(flags & 8))))
    return 0


@MODELS.add("BCryptSetProperty")
def set_property(c: Call, handle: int, name: int, value: int) -> int:
    owner = c.process.find(handle, _Provider) or c.process.find(handle, Cipher)
    if owner and _wide(c, name) == "ChainingMode":
        owner.mode = _wide(c, value)[-3:].lower().replace("cfb", "cfb8")
    return 0


@MODELS.add("BCryptGetProperty", "handle name out _ done")
def get_property(c: Call, handle: int, name: int, out: int, done: int) -> int:
    provider, label = c.process.find(handle, _Provider), _wide(c, name)
    algorithm = provider.algorithm if provider else "aes"
    if label == "HashDigestLength":
        c.memory.put(out, len(Digest(algorithm).value()), 4)
    else:
        c.memory.put(out, 256 if label != "BlockLength" else 16 if algorithm == "aes" else 8, 4)
    c.memory.put(done, 4, 4)
    return 0


@MODELS.add("BCryptGenerateSymmetricKey", "handle out _ _ key size")
@MODELS.add("BCryptImportKey", "handle _ _ out _ _ key size")
def make_key(c: Call, handle: int, out: int, key: int, size: U32) -> int:
    if not (provider := c.process.find(handle, _Provider)):
        return _INVALID_PARAMETER
    header = 12 * ("Import" in c.name)  # BCRYPT_KEY_DATA_BLOB_HEADER
    secret = c.read(key + header, size - header)
    _new_key(c, Cipher(provider.algorithm, secret, provider.mode), out, key + header)
    return 0


@MODELS.add("BCryptDecrypt BCryptEncrypt")
def cng_crypt(
    c: Call,
    handle: int,
    source: int,
    size: U32,
    info: int,
    iv: int,
    length: U32,
    out: int,
    _: int,
    done: int,
    flags: U32,
) -> int:
    if not (cipher := c.process.find(handle, Cipher)):
        return _INVALID_PARAMETER
    if cipher.mode == "gcm" and info:  # BCRYPT_AUTHENTICATED_CIPHER_MODE_INFO
        iv, length = c.memory.number(info + 8), c.memory.number(info + 8 + c.word, 4)
    encrypts, content = "Enc" in c.name, c.read(source, size)
    if iv or not out or cipher.block > 1:
        cipher = replace(
            cipher, iv=c.read(iv, length) if iv else b"", pads=bool(flags & _BLOCK_PADDING)
        )
    if cipher.iv not in c.process.state(_Chained):
        c.use_bytes("iv", cipher.iv, iv, algorithm=cipher.algorithm)
    if (result := crypt(c, cipher, content, encrypts, cipher.algorithm != "rc4")) is None:
        return _INVALID_PARAMETER
    if out:
        c.write(out, result)
        if cipher.mode == "cbc" and c.memory.is_writable(iv):
            c.write(iv, following := (result if encrypts else content)[-cipher.block :])
            c.process.state(_Chained).add(following)
    c.memory.put(done, len(result) if out or encrypts else size, 4)
    return 0


@MODELS.add("BCryptCreateHash", "handle out _ _ key size")
def cng_hash(c: Call, handle: int, out: int, key: int, size: U32) -> int:
    provider = c.process.find(handle, _Provider) or _Provider("", False)
    secret = c.read(key, size) if provider.keyed else None
    c.use("algorithm", provider.algorithm)
    c.use_bytes("key", secret or b"", key, algorithm="hmac")
    c.memory.put(out, c.process.handle(Digest(provider.algorithm, secret)))
    return 0


@MODELS.add("BCryptDeriveKeyPBKDF2")
def cng_pbkdf2(
    c: Call, handle: int, password: int, length: U32, salt: int, salted: U32, rounds: U32
) -> int:
    out, size = (c.argument(index + (c.word == 4)) for index in (6, 7))  # `rounds` has 64 bits
    provider = c.process.find(handle, _Provider) or _Provider("sha1", True)
    secret, salting = c.read(password, length), c.read(salt, salted)
    c.write(out, derive(c, secret, salting, rounds, provider.algorithm, size & 0xFFFF))
    return 0

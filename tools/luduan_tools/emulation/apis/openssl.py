"""OpenSSL's ciphers, digests and key derivation, and what CryptoAPI and CNG share with them."""

import hashlib
import re
from dataclasses import dataclass

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, Call
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.meaning.ciphers import Cipher, Digest

MODELS = Models()

_CIPHERS = [
    *(
        f"aes_{bits}_{mode}"
        for bits in (128, 192, 256)
        for mode in ["ecb", "cbc", "ctr", "cfb", "cfb8", "cfb128", "ofb", "gcm"]
    ),
    *["des_ecb", "des_cbc", "des_ede3_cbc", "des_ede3_ecb", "bf_ecb", "bf_cbc", "rc4", "chacha20"],
]
_DIGESTS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_KEY_SIZES = {"des": 8, "3des": 24, "chacha20": 32}
_SET_IV_SIZE = 9  # EVP_CTRL_AEAD_SET_IVLEN
_MAX_ROUNDS = 1_000_000


def crypt(c: Call, cipher: Cipher, content: bytes, encrypts: bool, final: bool) -> bytes | None:
    """Run a cipher, and record its settings."""
    c.use("algorithm", cipher.title)
    c.process.machine.steps += 100 + len(content) // 64
    result = cipher.apply(content, encrypts, final)
    if (
        result is None
        and not encrypts
        and final
        and cipher.pads
        and not len(content) % cipher.block
    ):
        # Under an unknown key the padding is wrong; the run goes on, with unknown text.
        cipher.restart()
        result = cipher.apply(content, encrypts, False)
    if result:
        c.made(f"{'en' if encrypts else 'de'}crypted with {cipher.title}", content, result)
    return result


def derive(c: Call, password: bytes, salt: bytes, rounds: int, digest: str, size: int) -> bytes:
    c.use_bytes("password", password)
    c.use_bytes("salt", salt)
    c.use("iterations", str(rounds))
    c.use("algorithm", f"pbkdf2-{digest}")
    if not (0 < rounds * (size // 16 + 1) <= 3 * _MAX_ROUNDS and size and digest in _DIGESTS):
        raise Fault(f"it derives a key in {rounds:,} rounds of {digest}")
    c.process.machine.steps += rounds * (size // 32 + 1) // 2
    return hashlib.pbkdf2_hmac(digest, password, salt, rounds, size)


@dataclass
class _Context:
    name: str = ""
    cipher: Cipher | None = None
    encrypts: bool = False
    held: bytes = b""
    key_size: int = 0  # where the program has chosen them
    iv_size: int = 0


@MODELS.add(" ".join(f"EVP_{name}" for name in (*_CIPHERS, *_DIGESTS)))
def algorithm(c: Call) -> int:
    return c.process.handle(c.name.removeprefix("EVP_"))


@MODELS.add("EVP_get_cipherbyname EVP_get_digestbyname")
@MODELS.add("EVP_CIPHER_fetch EVP_MD_fetch", "_ name")
def algorithm_named(c: Call, name: int) -> int:
    return c.process.handle(c.text(name).lower().replace("-", "_"))


def _context(c: Call, handle: int) -> _Context:
    if not (context := c.process.find(handle, _Context)):
        context = c.process.objects[handle] = _Context()
    return context


@MODELS.add("EVP_DecryptInit_ex EVP_EncryptInit_ex", "handle kind _ key iv")
@MODELS.add("EVP_CipherInit_ex", "handle kind _ key iv encrypts")
@MODELS.add(
    "EVP_DecryptInit EVP_EncryptInit EVP_DecryptInit_ex2 EVP_EncryptInit_ex2", "handle kind key iv"
)
@MODELS.add("EVP_CipherInit EVP_CipherInit_ex2")
def start(c: Call, handle: int, kind: int, key: int, iv: int, encrypts: I32) -> int:
    context = _context(c, handle)
    if kind:
        context = c.process.objects[handle] = _Context(c.process.find(kind, str) or "")
    parts = context.name.replace("des_ede3", "3des").split("_")
    if not context.cipher:
        context.cipher = Cipher(parts[0], mode=parts[-1].removesuffix("128"))
    cipher = context.cipher
    cipher.restart()
    context.encrypts, context.held = "Encrypt" in c.name or encrypts > 0, b""
    if (key or iv) and context.name not in _CIPHERS:
        raise Fault("it uses a cipher of OpenSSL's that is not modelled")
    if key:
        size = int(parts[1]) // 8 if len(parts) == 3 and parts[1].isdecimal() else 16
        cipher.key = c.read(key, context.key_size or _KEY_SIZES.get(cipher.algorithm, size))
        c.use_bytes("key", cipher.key, key, algorithm=cipher.algorithm)
    if iv and cipher.mode != "ecb":
        usual = 12 if cipher.mode == "gcm" else 16 if cipher.block == 1 else cipher.block
        cipher.iv = c.read(iv, context.iv_size or usual)
        c.use_bytes("iv", cipher.iv, iv, algorithm=cipher.algorithm)
    return 1


@MODELS.add("EVP_CIPHER_CTX_set_key_length")
def set_key_size(c: Call, handle: int, size: I32) -> int:
    _context(c, handle).key_size = size
    return 1


@MODELS.add("EVP_CIPHER_CTX_ctrl")
def control(c: Call, handle: int, command: I32, size: I32) -> int:
    if command == _SET_IV_SIZE:
        _context(c, handle).iv_size = size
    return 1


@MODELS.add("EVP_CIPHER_CTX_set_padding")
def set_padding(c: Call, handle: int, pads: I32) -> int:
    if cipher := _context(c, handle).cipher:
        cipher.pads = bool(pads)
    return 1


@MODELS.add("EVP_DecryptUpdate EVP_EncryptUpdate EVP_CipherUpdate")
@MODELS.add("EVP_DecryptFinal_ex EVP_EncryptFinal_ex EVP_CipherFinal_ex", "handle out done")
@MODELS.add("EVP_DecryptFinal EVP_EncryptFinal EVP_CipherFinal", "handle out done")
def update(c: Call, handle: int, out: int, done: int, source: int, size: I32) -> int:
    context, final = _context(c, handle), "Final" in c.name
    if not (cipher := context.cipher) or not (out or final):
        return bool(cipher)
    content = context.held + c.read(source, size)
    # A decryption keeps its last block back, since that may hold the padding.
    keeps = len(content) % cipher.block or cipher.block * (
        cipher.block > 1 and cipher.pads and not context.encrypts
    )
    cut = len(content) if final else max(len(content) - keeps, 0)
    context.held = content[cut:]
    result = crypt(c, cipher, content[:cut], context.encrypts, final)
    c.write(out, result or b"")
    c.memory.put(done, len(result or b""), 4)
    return result is not None


@MODELS.add("AES_set_decrypt_key AES_set_encrypt_key")
@MODELS.add("RC4_set_key BF_set_key", "schedule size key")
def set_key(c: Call, key: int, size: I32, schedule: int) -> int:
    name = c.name.partition("_")[0].lower()
    content = c.read(key, size // 8 if name == "aes" else size)
    c.process.objects[schedule] = Cipher(name, content, "ecb", pads=False)
    c.use_bytes("key", content, key, algorithm=name)
    return 0


@MODELS.add("RC4", "schedule size source out")
@MODELS.add("AES_decrypt AES_encrypt", "source out schedule")
@MODELS.add("AES_ecb_encrypt BF_ecb_encrypt", "source out schedule encrypts")
@MODELS.add("AES_cbc_encrypt BF_cbc_encrypt")
def run_schedule(
    c: Call, source: int, out: int, size: int, schedule: int, iv: int, encrypts: I32
) -> None:
    if not (cipher := c.process.find(schedule, Cipher)):
        raise Fault("it uses a key schedule that it did not set up through OpenSSL")
    if iv:
        cipher = Cipher(cipher.algorithm, cipher.key, "cbc", c.read(iv, cipher.block), False)
        c.use_bytes("iv", cipher.iv, iv, algorithm=cipher.algorithm)
    content = c.read(source, size + -size % cipher.block or cipher.block)
    result = crypt(c, cipher, content, bool(encrypts) or c.name == "AES_encrypt", False) or b""
    c.write(out, result)
    if iv:
        c.write(iv, (result if encrypts else content)[-cipher.block :])


@MODELS.add(" ".join(name.upper() for name in _DIGESTS))
def digest_once(c: Call, source: int, size: int, out: int) -> int:
    c.write(
        out := out or c.process.cell(c.name),
        Digest(c.name.lower(), None, c.read(source, size)).value(),
    )
    return out


@MODELS.add(" ".join(f"{name.upper()}_Init" for name in _DIGESTS), "handle")
@MODELS.add("EVP_DigestInit EVP_DigestInit_ex EVP_DigestInit_ex2")
def digest_start(c: Call, handle: int, kind: int) -> int:
    c.process.objects[handle] = Digest(
        c.process.find(kind, str) or re.sub("_.*", "", c.name).lower()
    )
    return 1


@MODELS.add(" ".join(f"{name.upper()}_Update" for name in _DIGESTS))
@MODELS.add("EVP_DigestUpdate CryptHashData BCryptHashData")
def digest_more(c: Call, handle: int, source: int, size: I32) -> int:
    if digest := c.process.find(handle, Digest):
        digest.content += c.read(source, size)
        c.process.machine.steps += len(digest.content) >> 12
    return not c.name.startswith("BCrypt")


@MODELS.add(" ".join(f"{name.upper()}_Final" for name in _DIGESTS), "out handle")
@MODELS.add("EVP_DigestFinal EVP_DigestFinal_ex")
@MODELS.add("BCryptFinishHash", "handle out")
def digest_end(c: Call, handle: int, out: int, size: int) -> int:
    value = (c.process.find(handle, Digest) or Digest("of no known kind")).value()
    c.write(out, value)
    c.memory.put(size, len(value), 4)
    return not c.name.startswith("BCrypt")


@MODELS.add("HMAC")
def keyed_digest(
    c: Call, kind: int, key: int, length: I32, source: int, size: int, out: int, done: int
) -> int:
    c.use_bytes("key", secret := c.read(key, length), key, algorithm="hmac")
    value = Digest(c.process.find(kind, str) or "", secret, c.read(source, size)).value()
    c.write(out := out or c.process.cell(c.name), value)
    c.memory.put(done, len(value), 4)
    return out


@MODELS.add("PKCS5_PBKDF2_HMAC")
@MODELS.add("PKCS5_PBKDF2_HMAC_SHA1", "password length salt salted rounds size out")
def pbkdf2(
    c: Call,
    password: int,
    length: I32,
    salt: int,
    salted: I32,
    rounds: I32,
    kind: int,
    size: I32,
    out: int,
) -> int:
    secret = c.raw(password) if length < 0 else c.read(password, length)
    c.write(
        out,
        derive(c, secret, c.read(salt, salted), rounds, c.process.find(kind, str) or "sha1", size),
    )
    return 1

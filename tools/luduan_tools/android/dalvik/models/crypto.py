"""javax.crypto and message digests."""

import hashlib
from typing import NamedTuple

from Crypto.Cipher import AES

from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.models import charsets, streams
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model
from luduan_tools.android.dalvik.models.strings import cut
from luduan_tools.android.dalvik.values import Const, Obj, Text, Trace, Unknown, Value, cause_of
from luduan_tools.meaning.ciphers import Cipher, Digest, Unsupported

_CIPHERS = {name: name.lower() for name in ("AES", "DES", "RC4", "CHACHA20")}
_CIPHERS |= {
    "DESEDE": "3des",
    "TRIPLEDES": "3des",
    "BLOWFISH": "bf",
    "ARC4": "rc4",
    "ARCFOUR": "rc4",
}
_REJECTED = "javax.crypto.BadPaddingException"
_DIGESTS = {"MD5": "md5", "SHA": "sha1", **{f"SHA{n}": f"sha{n}" for n in (1, 224, 256, 384, 512)}}
_ENCRYPT = 1
_KEY = "Ljavax/crypto/spec/SecretKeySpec;"
_CIPHER_OUTPUT = "javax.crypto.CipherOutputStream"
_MAX_ROUNDS = 2_000_000


class Secret(NamedTuple):
    raw: bytes
    tag_bits: int = 128


class Password(NamedTuple):
    password: str
    salt: bytes
    rounds: int
    bits: int


class Engine(NamedTuple):
    """A cipher, digest or MAC, and the input that it has been given."""

    algorithm: str
    key: bytes = b""
    iv: Secret | None = None
    encrypts: bool = False
    pending: bytes = b""
    given: int = 0  # how much of a cipher's output `update` has returned


def _digest_name(algorithm: str) -> str:
    return _DIGESTS[algorithm.replace("-", "").rpartition("HMAC")[2]]


def _slice(c: Call, array: Value, span: tuple[Value, ...]) -> Value:
    """The part of an array that a key or IV takes."""
    if not span:
        return array
    if (
        type(array) is not Obj
        or type(array.state) is not list
        or not all(type(n) is int for n in span)
    ):
        return Unknown(cause_of([array, *span]))
    return c.m.heap.new("[B", cut(c.state(array, list), span[0], span[0] + span[1]), array.trace)


def _spec(c: Call, role: str, array: Value, span: tuple[Value, ...], *more: int) -> Value:
    """Recorded before the arguments are split, so that alternatives are seen together."""
    part = c.m.each([array, *span], lambda one, *bounds: _slice(c, one, bounds))
    c.see(role, part, "[B")

    def spec(one: Value) -> Value:
        try:
            return Const(c.result, Secret(c.plain(one), *more), one.trace)
        except (NotKnown, TypeError):
            return Unknown(cause_of([one]))

    return c.m.each([part], spec)


@model("javax.crypto.spec.SecretKeySpec", "<init>", pure=True, splits=False, telling=True)
def _key(c: Call, this: Obj, array: Value, *rest: Value) -> Value:
    name = rest[-1].known if type(rest[-1]) is Text else None
    family = name and (
        "hmac"
        if "hmac" in name.lower()
        else name.lower().partition("/")[0].replace("arcfour", "rc4")
    )
    return _spec(c, f"key:algorithm={family}" if family else "key", array, rest[:-1])


@model("javax.crypto.spec.IvParameterSpec", "<init>", pure=True, splits=False, telling=True)
def _iv(c: Call, this: Obj, array: Value, *span: Value) -> Value:
    return _spec(c, "iv", array, span)


@model("javax.crypto.spec.GCMParameterSpec", "<init>", pure=True, splits=False, telling=True)
def _nonce(c: Call, this: Obj, bits: int, array: Value, *span: Value) -> Value:
    return _spec(c, "iv", array, span, bits)


@model("javax.crypto.spec.DESKeySpec javax.crypto.spec.DESedeKeySpec", "<init>", pure=True)
def _des_key(c: Call, this: Obj, array: Obj) -> Const:
    return Const(_KEY, Secret(c.plain(array)[: 24 if "ede" in c.result else 8]), array.trace)


@model("javax.crypto.spec.PBEKeySpec", "<init>", pure=True)
def _password(c: Call, this: Obj, *given: Value) -> Const:
    return Const(c.result, Password(*map(c.plain, given, c.parameters)), c.trace(*given))


@model("java.security.Key javax.crypto.spec.IvParameterSpec", "getEncoded getIV", pure=True)
def _encoded(c: Call, key: Const) -> Value:
    return c.wrap(key.data.raw, "[B", key.trace)


@model(
    "javax.crypto.Cipher javax.crypto.Mac javax.crypto.SecretKeyFactory"
    " java.security.MessageDigest",
    "getInstance",
    pure=True,
)
def _engine(c: Call, algorithm: Value, *provider: Value) -> Obj:
    return c.m.heap.new(c.result, Engine(c.plain(algorithm).upper()))


@model("javax.crypto.SecretKeyFactory", "generateSecret", pure=True)
def _derive(c: Call, factory: Obj, spec: Const) -> Const:
    algorithm = c.state(factory, Engine).algorithm
    if isinstance(spec.data, Secret):
        return spec
    password, salt, rounds, bits = spec.data
    work = rounds * (bits // 160 + 1)
    if not algorithm.startswith("PBKDF2") or work > min(_MAX_ROUNDS, c.m.fuel - c.m.floor):
        raise NotKnown
    c.m.fuel -= work
    raw = hashlib.pbkdf2_hmac(
        _digest_name(algorithm), charsets.encode(password), salt, rounds, bits // 8
    )
    return Const(_KEY, Secret(raw), c.trace(spec, step=f"derived by {algorithm}"))


@model("javax.crypto.Cipher javax.crypto.Mac", "init", fallible=True)
def _initialise(c: Call, this: Obj, *given: Value) -> None:
    ordered: tuple[Value, ...] = given if c.parameters[0] == "I" else (0, *given)
    mode, key, *rest = ordered
    specs = [one for one, kind in zip(rest, c.parameters[2:], strict=False) if "Random" not in kind]
    if type(mode) is not int:
        raise NotKnown
    iv = specs[0].data if specs else None
    c.m.heap.assign(
        this, Engine(c.state(this, Engine).algorithm, key.data.raw, iv, mode == _ENCRYPT)
    )
    this.trace = Trace("", tuple(one.trace for one in (key, *specs)))


def _input(c: Call, given: tuple[Value, ...]) -> bytes:
    if not given:
        return b""
    raw = bytes([given[0] & 255]) if c.parameters[0] == "B" else c.plain(given[0])
    _, start, count = given if len(given) > 1 else (None, 0, len(raw))
    return bytes(cut(raw, start, start + count))


@model("javax.crypto.Mac java.security.MessageDigest", "update reset")
def _update(c: Call, this: Obj, *given: Value) -> None:
    engine = c.state(this, Engine)
    pending = engine.pending + _input(c, given) if given else b""
    c.pay(len(pending) // 16)
    c.m.heap.assign(this, engine._replace(pending=pending))
    this.trace = Trace("", (this.trace, *(getattr(one, "trace", None) for one in given)))


@model("javax.crypto.Mac java.security.MessageDigest", "doFinal digest")
def _finish_digest(c: Call, this: Obj, *array: Value) -> Value:
    engine = c.state(this, Engine)
    if len(array) > 1:
        raise NotKnown
    data, name = engine.pending + _input(c, array), _digest_name(engine.algorithm)
    raw = Digest(name, engine.key if c.name == "doFinal" else None, data).value()
    c.m.heap.assign(this, engine._replace(pending=b""))
    return c.wrap(raw, "[B", c.trace(this, *array, step=f"hashed with {engine.algorithm}"))


@model("javax.crypto.Cipher", "update doFinal")
def _crypt(c: Call, this: Obj, *given: Value) -> Value:
    """All the input so far is transformed each time, so that the state stays a plain value."""
    engine, final = c.state(this, Engine), c.name == "doFinal"
    c.pay(len(engine.pending))
    raw = _transform(engine, data := engine.pending + _input(c, given), final)
    trace = _step(c, this, *given[:1])
    if not final:
        this.trace = Trace("", trace.parents)
    if engine.pending or not final:
        pending, count = (b"", 0) if final else (data, len(raw))
        c.m.heap.assign(this, engine._replace(pending=pending, given=count))
    return c.wrap(raw[engine.given :], "[B", trace)


@model(_CIPHER_OUTPUT, "<init>", splits=False)
def _cipher_output(c: Call, this: Obj, stream: Value, cipher: Value) -> Obj:
    if type(stream) is not Obj:
        raise NotKnown
    return c.m.heap.new(c.result, [stream, cipher], base=stream)


@model(_CIPHER_OUTPUT, "write flush close")
def _write(c: Call, this: Obj, *given: Value) -> None:
    virtual, (stream, cipher) = c.m.calls.virtual, c.state(this, list)
    if c.name == "write":
        given = (c.m.heap.new("[B", list(given)),) if c.parameters == ["I"] else given
        descriptor = "([BII)[B" if given[1:] else "([B)[B"
        virtual(stream, "write", "([B)V", virtual(cipher, "update", descriptor, *given))
    elif c.name == "close" and cipher:
        virtual(stream, "write", "([B)V", virtual(cipher, "doFinal", "()[B"))
        virtual(stream, "close", "()V")
        c.m.heap.assign(this, [stream, 0])


model("javax.crypto.Cipher", "getBlockSize", pure=True)(
    lambda c, this: Cipher(_CIPHERS[c.state(this, Engine).algorithm.partition("/")[0]]).block
)


@model("javax.crypto.CipherInputStream", "<init>", fallible=True)
def _cipher_stream(c: Call, this: Obj, stream: Obj, cipher: Obj) -> Obj:
    engine = c.state(cipher, Engine)
    raw = _transform(engine, engine.pending + streams.drain(c, stream))
    return streams.opened(c, raw[engine.given :], _step(c, cipher, stream), stream)


def _step(c: Call, cipher: Obj, *sources: Value) -> Trace:
    verb = "encrypted" if cipher.state.encrypts else "decrypted"
    return c.trace(*sources, cipher, step=f"{verb} with {cipher.state.algorithm}")


def _transform(engine: Engine, data: bytes, final: bool = True) -> bytes:
    name, mode, padding = (*engine.algorithm.split("/"), "ECB", "PKCS5PADDING")[:3]
    algorithm = _CIPHERS[name.partition("_")[0]]
    padded = padding in ("PKCS5PADDING", "PKCS7PADDING")
    if algorithm != "rc4" and not engine.iv and (mode != "ECB" or algorithm == "chacha20"):
        raise NotKnown  # the provider picks a random IV
    if not (padded or padding == "NOPADDING") or (padded and mode not in ("ECB", "CBC")):
        raise NotKnown  # providers differ
    if mode == "GCM" and engine.iv:
        return _authenticated(engine, engine.iv, data) if final else b""
    cipher = Cipher(
        algorithm, engine.key, mode.lower(), engine.iv.raw if engine.iv else b"", padded
    )
    if not final:  # the last block is held back if it may be padding
        ready = max(0, len(data) - (padded and cipher.block > 1 and not engine.encrypts))
        data = data[: ready - ready % cipher.block]
    try:
        result = cipher.apply(data, engine.encrypts, final)
    except Unsupported:
        raise NotKnown from None
    if result is None:
        raise Thrown(_REJECTED)
    return result


def _authenticated(engine: Engine, nonce: Secret, data: bytes) -> bytes:
    size = nonce.tag_bits // 8
    cipher = AES.new(engine.key, AES.MODE_GCM, nonce.raw, mac_len=size)
    if engine.encrypts:
        return b"".join(cipher.encrypt_and_digest(data))
    try:
        return cipher.decrypt_and_verify(data[:-size], data[-size:])
    except ValueError:
        raise Thrown(_REJECTED) from None

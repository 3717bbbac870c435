"""Damaged input gives causes, never a crash."""

# ruff: noqa: E501
import io
import random

from luduan_tools.android import evaluate, listing, overview, package
from luduan_tools.android.dex.file import Dex
from luduan_tools.android.regions import regions
from tests.support.android.apps import app
from tests.support.android.packages import apk, members_of

EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x80", b"\1")


def mutate(data, rng, spans=()):
    changed = bytearray(data)
    for _ in range(rng.choice([1, 2, 8])):
        at = rng.choice(rng.choice(spans or [range(8, len(data))]))
        patch = rng.choice([rng.randbytes(1), rng.randbytes(2), rng.choice(EXTREMES)])
        changed[at : at + len(patch)] = patch
    return bytes(changed[: rng.randrange(8, len(data))] if rng.random() < 0.05 else changed)


def exercise(members):
    """Run every reader."""
    data, dex = apk(members), members["classes.dex"]
    return [
        *package.run(data, package.Params()),
        *overview.run(dex, overview.Params()),
        *listing.run(data, listing.Params(show="both")),
        *regions(data, "app-strings"),
        *evaluate.run(data, evaluate.Params(max_steps=100_000)),
    ]


@app(
    """Map<String, String> map = new HashMap<>(); byte[] raw = Base64.decode("aGVsbG8=", 0);
    for (int i = 0; i < raw.length; i++) switch (raw[i] % 3) { case 0: raw[i]++; case 2: raw[i] ^= 1; }
    try { map.put("u", getString(R.string.alias) + new String(raw)); } catch (Exception e) {}
    new Thread(() -> use("http://" + map.get("u") + Build.MODEL)).start();""",
    components='<meta-data android:name="k" android:value="@0x7f040000"/>',
)
def test_mutated_members_are_survived(built, request):
    members = members_of(io.BytesIO(built.apk(request.node.name)))
    sound, changed = exercise(members), 0
    for seed in range(60):
        rng = random.Random(seed)
        name = rng.choice(["AndroidManifest.xml", "resources.arsc", "classes.dex"])
        spans = code_of(members[name]) if name == "classes.dex" else ()
        changed += exercise(members | {name: mutate(members[name], rng, spans)}) != sound
    assert changed > 20


def code_of(data):
    """The header, and the code of the classes that are defined."""
    dex = Dex(data)
    starts = [m.code_at for cls in dex.classes for m in dex.members(cls).methods if m.code_at]
    return [range(8, 0x70), *(range(at, at + 16 + dex.code(at)[2].nbytes) for at in starts)]

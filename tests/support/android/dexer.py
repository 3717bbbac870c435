"""Translates a Java class file to smali, so that test apps can be written in Java.

Debian has no dexer. This one keeps the operand stack in v0 to v11 and the locals from v16 on.
Reference: The Java Virtual Machine Specification, chapters 4 and 6.
"""

import io
import json
import re
import struct

_FLAGS = {
    1: "public",
    2: "private",
    4: "protected",
    8: "static",
    0x80: "transient",
    0x100: "native",
    0x400: "abstract",
}
_POOL = {3: "i", 4: "i", 5: "q", 6: "q", 7: "H", 8: "H", 15: "BH", 16: "H"}
_TYPES = ["int", "long", "float", "double"]
_ELEMENTS = ["", "-wide", "", "-wide", "-object", "-byte", "-char", "-short"]
_SUFFIX = {"J": "-wide", "D": "-wide", "L": "-object", "[": "-object"}
_CONVERSIONS = "il if id li lf ld fi fl fd di dl df ib ic is"
_NAMES = {name[0]: name for name in (*_TYPES, "byte", "char", "short")}
_TESTS = ["eq", "ne", "lt", "ge", "gt", "le"]
# pop, pop2, the six dups and swap: how many slots each takes, and which it puts back.
_SHUFFLES = [
    (1, ""),
    (2, ""),
    (1, "00"),
    (2, "101"),
    (3, "2012"),
    (2, "0101"),
    (3, "12012"),
    (4, "230123"),
    (2, "10"),
]


class Reader(io.BytesIO):
    def take(self, layout):
        values = struct.unpack(f">{layout}", self.read(struct.calcsize(f">{layout}")))
        return values[0] if len(values) == 1 else values

    def many(self, read):
        return [read() for _ in range(self.take("H"))]


def slots(descriptor):
    return sum(
        2 if kind in "JD" else 1 for kind in re.findall(r"\[*(?:L[^;]*;|[^()V])", descriptor)
    )


class ClassFile:
    def __init__(self, data):
        stream = Reader(data[8:])
        self.pool, count = [None], stream.take("H")
        while len(self.pool) < count:
            tag = stream.take("B")
            value = stream.read(stream.take("H")) if tag == 1 else stream.take(_POOL.get(tag, "HH"))
            self.pool += [(tag, value)] * (2 if tag in (5, 6) else 1)
        self.flags, self.this, self.parent = stream.take("HHH")
        self.interfaces = stream.many(lambda: stream.take("H"))
        self.fields, self.methods = (
            stream.many(lambda: (*stream.take("HHH"), self.attributes(stream))) for _ in range(2)
        )
        self.extra = self.attributes(stream)
        table = self.extra.get("BootstrapMethods")
        self.bootstraps = table and table.many(
            lambda: (table.take("H"), table.many(lambda: table.take("H")))
        )

    def attributes(self, stream):
        return dict(
            stream.many(
                lambda: (self.text(stream.take("H")), Reader(stream.read(stream.take("I"))))
            )
        )

    def text(self, index):
        """A constant as smali writes it."""
        tag, value = self.pool[index]
        if tag == 1:
            return value.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
        if tag in (3, 4, 5, 6):
            return f"{value}{'L' * (tag > 4)}"
        if tag in (7, 8, 16):
            name = self.text(value)
            return json.dumps(name) if tag == 8 else name if name[0] in "[(" else f"L{name};"
        if tag == 15:
            kind = {6: "static", 7: "direct", 8: "constructor", 9: "interface"}.get(
                value[0], "instance"
            )
            return f"invoke-{kind}@{self.text(value[1])}"
        first, second = map(self.text, value)
        return f"{first}->{second}" if tag != 12 else f"{first}{':' * (second[0] != '(')}{second}"

    def signature(self, extra):
        if "Signature" not in extra:
            return ""
        value = json.dumps(self.text(extra["Signature"].take("H")))
        kind = "Ldalvik/annotation/Signature;"
        return f".annotation system {kind}\nvalue = {{{value}}}\n.end annotation"

    def annotations(self, stream):
        def one():
            kind = self.text(stream.take("H"))
            values = stream.many(lambda: stream.take("HxH"))
            body = "".join(f"{self.text(k)} = {json.dumps(self.text(v))}\n" for k, v in values)
            return f".annotation runtime {kind}\n{body}.end annotation"

        return stream.many(one) if stream else []


def smali(data):
    cls = ClassFile(data)
    lines = [
        f".class {_flags(cls.flags)} {'interface' * bool(cls.flags & 0x200)} {cls.text(cls.this)}"
    ]
    lines += [
        f".super {cls.text(cls.parent)}",
        *(f".implements {cls.text(i)}" for i in cls.interfaces),
        cls.signature(cls.extra),
    ]
    for flags, name, kind, extra in cls.fields:
        constant = extra.get("ConstantValue") if flags & 8 else None
        value = f" = {cls.text(constant.take('H'))}" if constant else ""
        lines.append(f".field {_flags(flags)} {cls.text(name)}:{cls.text(kind)}{value}")
        lines += [
            cls.signature(extra),
            *cls.annotations(extra.get("RuntimeVisibleAnnotations")),
            ".end field",
        ]
    for flags, name, kind, extra in cls.methods:
        lines.append(f".method {_flags(flags & ~0x80)} {cls.text(name)}{cls.text(kind)}")
        lines += cls.annotations(extra.get("RuntimeVisibleAnnotations"))
        if marks := extra.get("RuntimeVisibleParameterAnnotations"):
            for number in range(marks.take("B")):
                lines += [f".param p{number + 1}", *cls.annotations(marks), ".end param"]
        if "Code" in extra:
            lines += Code(cls, extra["Code"]).lines(
                slots(cls.text(kind).split(")")[0]) + (not flags & 8)
            )
        lines.append(".end method")
    return "\n".join(lines)


def _flags(flags):
    return " ".join(name for bit, name in _FLAGS.items() if flags & bit)


class Code:
    """Each translator takes the depth of the stack, and gives its lines and the next depth."""

    def __init__(self, cls, stream):
        self.cls = cls
        _, self.locals, size = stream.take("HHI")
        self.code = Reader(stream.read(size))
        self.handlers = stream.many(lambda: stream.take("4H"))

    def lines(self, arguments):
        done, pending = {}, [(0, 0), *((row[2], 1) for row in self.handlers)]
        while pending:
            self.at, depth = pending.pop()
            if self.at not in done:
                self.code.seek(self.at)
                done[self.at], after = self.translate(self.code.take("B"), depth)
                targets = re.findall(r":L(\d+)$", done[self.at], re.M)
                pending += [(int(to), max(after, ~after)) for to in targets]
                pending += [(self.code.tell(), after)] * (after >= 0)
        lines = [
            f".locals {16 + self.locals}",
            *(f"move/16 v{16 + n}, p{n}" for n in range(arguments)),
        ]
        for at, text in sorted(done.items()):
            lines += [f":L{at}", text.partition("\n#")[0]]
        lines.append(f":L{len(self.code.getvalue())}")
        for number, (start, end, to, kind) in enumerate(self.handlers):
            # D8 names no class for a Throwable. smali allows that only where no other overlaps.
            typed = kind and (self.handlers[1:] or self.cls.text(kind) != "Ljava/lang/Throwable;")
            catch = f".catch {self.cls.text(kind)}" if typed else ".catchall"
            lines += [
                f"{catch} {{:L{start} .. :L{end}}} :H{number}",
                f":H{number}",
                "move-exception v0",
                f"goto/16 :L{to}",
            ]
        return lines + [text.partition("\n#")[2] for text in done.values()]

    def translate(self, op, d):
        """A negative depth, ~depth, means that control does not fall through."""
        for last, translator in (
            (20, self.constant),
            (86, self.transfer),
            (152, self.compute),
            (177, self.jump),
        ):
            if op <= last:
                return translator(op, d)
        return self.member(op, d) if op <= 186 else self.other(op, d)

    def constant(self, op, d):
        if op >= 18:
            index = self.code.take("B" if op == 18 else "H")
            kind = {8: "const-string", 7: "const-class"}.get(self.cls.pool[index][0], "const")
            return f"{kind}{'-wide' * (op == 20)} v{d}, {self.cls.text(index)}", d + 1 + (op == 20)
        fixed = ["", "0", *map(str, range(-1, 6)), "0L", "1L", "0f", "1f", "2f", "0.0", "1.0"]
        value = fixed[op] if op < 16 else self.code.take("b" if op == 16 else "h")
        wide = op in (9, 10, 14, 15)
        return f"const{'-wide' * wide} v{d}, {value}", d + 1 + wide

    def transfer(self, op, d):
        stores, op = op >= 54, op - 33 * (op >= 54)
        kind = op - 46 if op >= 46 else (op - 26) // 4 if op >= 26 else op - 21
        suffix = _ELEMENTS[kind]
        size = 1 + (suffix == "-wide")
        if op >= 46 and stores:
            return f"aput{suffix} v{d - size}, v{d - size - 2}, v{d - size - 1}", d - size - 2
        if op >= 46:
            return f"aget{suffix} v{d - 2}, v{d - 2}, v{d - 1}", d - 2 + size
        local = 16 + ((op - 26) % 4 if op >= 26 else self.code.take("B"))
        if stores:
            return f"move{suffix}/from16 v{local}, v{d - size}", d - size
        return f"move{suffix}/from16 v{d}, v{local}", d + size

    def compute(self, op, d):
        if op <= 95:
            taken, order = _SHUFFLES[op - 87]
            moves = [f"move v{12 + n}, v{d - taken + n}" for n in range(taken)]
            moves += [f"move v{d - taken + n}, v{12 + int(slot)}" for n, slot in enumerate(order)]
            return "\n".join(moves), d - taken + len(order)
        if op == 132:
            local, step = self.code.take("Bb")
            return f"add-int/lit8 v{16 + local}, v{16 + local}, {step}", d
        if 133 <= op <= 147:
            source, target = _CONVERSIONS.split()[op - 133]
            at = d - 1 - (source in "ld")
            return f"{_NAMES[source]}-to-{_NAMES[target]} v{at}, v{at}", at + 1 + (target in "ld")
        if op >= 148:
            name = ["cmp-long", "cmpl-float", "cmpg-float", "cmpl-double", "cmpg-double"][op - 148]
            size = 1 if "float" in name else 2
            return f"{name} v{d - 2 * size}, v{d - 2 * size}, v{d - size}", d - 2 * size + 1
        index, kind = divmod(op - 96, 4) if op < 120 else divmod(op - 108, 2)
        name = ["add", "sub", "mul", "div", "rem", "neg", "shl", "shr", "ushr", "and", "or", "xor"][
            index
        ]
        size = 1 + kind % 2
        if name == "neg":
            return f"neg-{_TYPES[kind]} v{d - size}, v{d - size}", d
        right = d - (1 if "sh" in name else size)
        return f"{name}-{_TYPES[kind]} v{right - size}, v{right - size}, v{right}", right

    def jump(self, op, d):
        if op >= 172:
            suffix = [*_ELEMENTS[:5], "-void"][op - 172]
            return f"return{suffix} " + f"v{d - 1 - (suffix == '-wide')}" * (op < 177), -1
        if op >= 170:
            self.code.seek(self.at + 4 & ~3)
            default = self.code.take("i")
            if op == 170:
                low, high = self.code.take("ii")
                rows = [(key, self.code.take("i")) for key in range(low, high + 1)]
            else:
                rows = [self.code.take("ii") for _ in range(self.code.take("i"))]
            name, start = ("packed-switch", low) if op == 170 else ("sparse-switch", "")
            table = "".join(f"{f'{key} -> ' * (op == 171)}:L{self.at + to}\n" for key, to in rows)
            data = f":S{self.at}\n.{name} {start}\n{table}.end {name}"
            return f"{name} v{d - 1}, :S{self.at}\ngoto/16 :L{self.at + default}\n#{data}", ~(d - 1)
        to = f":L{self.at + self.code.take('h')}"
        if op == 167:
            return f"goto/16 {to}", ~d
        if op < 159:
            return f"if-{_TESTS[op - 153]}z v{d - 1}, {to}", d - 1
        return f"if-{_TESTS[(op - 159) % 6]} v{d - 2}, v{d - 1}, {to}", d - 2

    def member(self, op, d):
        index = self.code.take("Hxx" if op >= 185 else "H")
        if op == 186:
            bootstrap, signature = self.cls.pool[index][1]
            handle, extra = self.cls.bootstraps[bootstrap]
            name, _, kind = self.cls.text(signature).partition("(")
            listed = ", ".join([f'"{name}"', f"({kind}", *map(self.cls.text, extra)])
            target = f"site{index}({listed})@{self.cls.text(handle).partition('@')[2]}"
        else:
            target = self.cls.text(index)
            kind = target.partition("(" if op > 181 else ":")[2]
        result = kind.rpartition(")")[2]
        suffix, size = _SUFFIX.get(result[0], ""), slots(result)
        if op <= 181:
            at = d - size * (op % 2) - (op >= 180)
            registers = [f"v{at}", f"v{at}", f"v{at}, v{at}", f"v{at + 1}, v{at}"][op - 178]
            name = ["sget", "sput", "iget", "iput"][op - 178]
            return f"{name}{suffix} {registers}, {target}", at + size * (1 - op % 2)
        at = d - slots(kind.partition(")")[0]) - (op not in (184, 186))
        how = [
            "virtual",
            "direct" if "<init>" in target else "super",
            "static",
            "interface",
            "custom",
        ][op - 182]
        line = f"invoke-{how}/range {{{f'v{at} .. v{d - 1}' * (at < d)}}}, {target}"
        return line + f"\nmove-result{suffix} v{at}" * bool(size), at + size

    def other(self, op, d):
        top = f"v{d - 1}"
        if op in (198, 199):
            return f"if-{_TESTS[op - 198]}z {top}, :L{self.at + self.code.take('h')}", d - 1
        if op == 188:
            return f"new-array {top}, {top}, [{'ZCFDBSIJ'[self.code.take('B') - 4]}", d
        if op == 196:
            _, local, step = self.code.take("BHh")
            return f"const v15, {step}\nadd-int v{16 + local}, v{16 + local}, v15", d
        plain = {190: (f"array-length {top}, {top}", d), 191: (f"throw {top}", -1)}
        plain |= {194: (f"monitor-enter {top}", d - 1), 195: (f"monitor-exit {top}", d - 1)}
        if op in plain:
            return plain[op]
        kind = self.cls.text(self.code.take("H"))
        return {
            187: (f"new-instance v{d}, {kind}", d + 1),
            189: (f"new-array {top}, {top}, [{kind}", d),
            192: (f"check-cast {top}, {kind}", d),
            193: (f"instance-of {top}, {top}, {kind}", d),
        }[op]

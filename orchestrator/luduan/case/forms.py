"""Writes a value in the form that a question asks for. A form that does not apply gives None."""

import base64
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from luduan_tools.contract.findings import Finding

Nature = Literal["text", "number", "hex", "time"]

HIVES = {
    "HKEY_CURRENT_USER": "HKCU",
    "HKEY_LOCAL_MACHINE": "HKLM",
    "HKEY_CLASSES_ROOT": "HKCR",
    "HKEY_USERS": "HKU",
    "HKEY_CURRENT_CONFIG": "HKCC",
}
CONSTANT = "0x(?:[0-9a-f]{2})+"  # a key that is a number in the code
_MILLISECONDS = {"us": "0.001", "ms": "1", "s": "1000", "min": "60000", "h": "3600000"}
_UNITS = {"microseconds": "us", "milliseconds": "ms", "seconds": "s", "minutes": "min"}


class _Value(NamedTuple):
    text: str
    nature: Nature
    finding: Finding
    argument: str  # what follows the colon in the form's name

    @property
    def raw(self) -> bytes:
        return bytes.fromhex(self.text) if self.nature == "hex" else self.text.encode()

    @property
    def digits(self) -> str:
        if self.nature == "number":
            return f"{int(self.text):x}"
        return self.text if self.nature == "hex" else self.raw.hex()

    @property
    def moment(self) -> datetime:
        moment = datetime.fromisoformat(self.text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @property
    def hive(self) -> str:
        return str(self.finding.about["hive"])


def shaped(text: str, forms: Sequence[str], nature: Nature, finding: Finding) -> str | None:
    if finding.about.get("encoding") == "hex" and text == finding.value:
        nature = "hex"
    elif forms and finding.kind == "key" and re.fullmatch(CONSTANT, text):
        text, nature = text[2:], "hex"
    for form in forms:
        name, _, argument = form.partition(":")
        try:
            text = _FORMS[name](_Value(text, nature, finding, argument))
        except (ValueError, KeyError, ArithmeticError):
            return None
    return text


def _decimal(value: _Value) -> str:
    if value.nature == "text" and len(value.raw) > 1:
        raise ValueError("text is no number")
    return value.text if value.nature == "number" else str(int(value.digits, 16))


def _key(value: _Value) -> str:
    """A key of one byte is a number, whether or not it is also a letter."""
    number = len(value.raw) == 1 or re.fullmatch(CONSTANT, value.finding.value)
    return f"0x{value.digits}" if number else value.text


def _plain(value: _Value) -> str:
    if not (text := value.raw.decode()).isprintable():
        raise ValueError("these bytes are not text")
    return text


def _from_base64(value: _Value) -> str:
    padded = value.text.rstrip("=") + "=" * (-len(value.text.rstrip("=")) % 4)
    return _plain(value._replace(text=base64.b64decode(padded, b"-_", validate=True).decode()))


def _in_unit(value: _Value) -> str:
    unit = str(value.finding.about["unit"])
    amount = Decimal(value.text) * Decimal(_MILLISECONDS[_UNITS.get(unit, unit)])
    return f"{(amount / Decimal(_MILLISECONDS[value.argument])).normalize():f}"


def _upper(value: _Value) -> str:
    return f"0x{value.text[2:].upper()}" if value.text.startswith("0x") else value.text.upper()


_FORMS: dict[str, Callable[[_Value], str]] = {
    "upper": _upper,
    "lower": lambda v: v.text.lower(),
    "hex": lambda v: v.digits,
    "0x": lambda v: "0x" + v.digits.zfill(int(v.argument or 0)),
    "decimal": _decimal,
    "key": _key,
    "plain": _plain,
    "base64": lambda v: base64.b64encode(v.raw).decode(),
    "pairs": lambda v: v.raw.hex(v.argument),
    "dashes": lambda v: v.text.replace(":", "-"),
    "length": lambda v: str(len(v.raw)),
    "times": lambda v: str(int(v.text) * int(v.argument)),
    "base_name": lambda v: re.split(r"[\\/]", v.text)[-1],
    "folder": lambda v: re.sub(r"[\\/]?[^\\/]*$", "", v.text, count=1),
    "last_part": lambda v: v.text.rpartition(".")[2],
    "last_word": lambda v: v.text.rpartition(" ")[2],
    "from_base64": _from_base64,
    "middle_part": lambda v: v.text.split("/")[1],
    "with_password": lambda v: f"{v.text}:{v.finding.about['password']}",
    "smali": lambda v: f"L{v.text.replace('.', '/')};",
    "no_scheme": lambda v: v.text.split("://", 1)[-1],
    "no_query": lambda v: v.text.partition("?")[0],
    "defanged": lambda v: re.sub("^http", "hxxp", v.text).replace(".", "[.]"),
    "hive": lambda v: f"{v.hive}\\{v.text}",
    "short_hive": lambda v: f"{HIVES[v.hive]}\\{v.text}",
    "zone": lambda v: (v.moment.astimezone(UTC) + timedelta(hours=float(v.argument))).isoformat(),
    "date": lambda v: v.moment.strftime(v.argument),
    "epoch": lambda v: format(int(v.moment.timestamp()), v.argument),
    "unit": _in_unit,
    "wrap": lambda v: f"{v.argument}{{{v.text}}}",
}

"""The time, dates and sleeping."""

import re
import struct
import time

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, signed
from luduan_tools.emulation.process import Routine, Wait
from luduan_tools.emulation.world import CLOCK

MODELS = Models()

_EPOCH_1601 = 11_644_473_600
_DAY = 86_400
_FIRST, _LAST = 1_104_537_600, 10_413_792_000  # a script may set any time from 2005 to 2300
_PRESENT = 1_400_000_000, 2_100_000_000
_ERAS = {2: (_FIRST, 1_200_000_000), 3: (4_150_000_000, 4_280_000_000)}  # two worlds are far off
_FREQUENCIES = 10_000_000, 3_579_545  # of the counter: usually, and for a program that is moved


def _tick(c: Call) -> int:
    """Milliseconds since the run began. A loop that watches the clock sees it speed up."""
    process = c.process
    process.elapsed += c.world.variant(CLOCK) % 3 + (1 << min(process.ordinal(c.site) // 4, 30)) - 1
    return process.elapsed


@MODELS.add("GetTickCount GetTickCount64 timeGetTime")
def uptime(c: Call) -> int:
    return c.world.number(CLOCK, 60_000, 2_000_000_000, "uptime") + _tick(c)


@MODELS.add("clock")
def processor_time(c: Call) -> int:
    return c.world.number(CLOCK, 1, 255, "processor") + _tick(c) * (1 if c.windows else 1000)


@MODELS.add("QueryPerformanceCounter QueryPerformanceFrequency")
def counter(c: Call, out: int) -> int:
    count = _FREQUENCIES[c.process.program.moved]
    if "Counter" in c.name:
        count = uptime(c) * count // 1000 + c.world.number(CLOCK, 0, 9_999, "fraction")
    c.memory.put(out, count, 8)
    return 1


def _time_size(c: Call) -> int:
    return 8 if "64" in c.name else 4 if "32" in c.name else c.word


def _now(c: Call, size: int = 8) -> int:
    """Milliseconds since 1970, for a caller that keeps the seconds in so many bytes."""
    variant, last = c.world.variant(CLOCK), _LAST if size == 8 else (1 << 31) - _DAY
    seconds = min(c.world.number(CLOCK, *_ERAS.get(variant, _PRESENT), "week"), last - 7 * _DAY)
    seconds += (variant - seconds // _DAY) % 7 * _DAY  # so that each weekday is met
    seconds = c.world.given(CLOCK, seconds, _FIRST, last, "date")
    return seconds * 1000 + c.world.number(CLOCK, 0, 499, "milliseconds") + _tick(c)


@MODELS.add("time time32")
def seconds_now(c: Call, out: int) -> int:
    now = _now(c, _time_size(c)) // 1000
    c.memory.put(out, now, _time_size(c))
    return now


@MODELS.add("gettimeofday")
@MODELS.add("clock_gettime", "_ out")
def time_of_day(c: Call, out: int) -> int:
    seconds, rest = divmod(_now(c, _time_size(c)), 1000)
    scale = 1000 if c.name.endswith("day") else 1_000_000
    if out:
        rest = rest * scale + c.world.number(CLOCK, 0, 999, "part")
        c.write(out, c.memory.pack([seconds, rest], _time_size(c)))
    return 0


@MODELS.add("GetSystemTimeAsFileTime GetSystemTimePreciseAsFileTime")
def file_time(c: Call, out: int) -> None:
    fraction = c.world.number(CLOCK, 0, 9_999, "fraction")
    c.memory.put(out, (_now(c) + _EPOCH_1601 * 1000) * 10_000 + fraction, 8)


def _calendar(c: Call, seconds: int) -> list[int]:
    """The year down to the second, then the day of the week and year. A script can pin each."""
    if "local" in c.name.lower():  # the day is kept, so that the worlds still meet each weekday
        zone = 3600 * c.world.number("the system's time zone", 0, 23)
        seconds += (seconds + zone) % _DAY - seconds % _DAY
    parts = time.gmtime(seconds % (1 << 34))
    limits = ((1970, 2300), (1, 12), (1, 31), (0, 23), (0, 59), (0, 59), (0, 6), (0, 365))
    fields = zip((*parts[:6], (parts.tm_wday + 1) % 7, parts.tm_yday - 1), limits, strict=True)
    return [c.world.given(CLOCK, v, *ends, f"field {n}") for n, (v, ends) in enumerate(fields)]


@MODELS.add("GetSystemTime GetLocalTime")
def system_time(c: Call, out: int) -> None:
    year, month, day, *clock, weekday, _ = _calendar(c, (now := _now(c)) // 1000)
    c.write(out, c.memory.pack([year, month, weekday, day, *clock, now % 1000], 2))


@MODELS.add("localtime gmtime localtime32 gmtime32", "seconds")
@MODELS.add("localtime_r gmtime_r")
@MODELS.add("localtime_s gmtime_s localtime64_s gmtime64_s", "out seconds")
def broken_down(c: Call, seconds: int, out: int) -> int:
    year, month, day, *clock, weekday, yearday = _calendar(
        c, c.memory.number(seconds, _time_size(c))
    )
    fields = *clock[::-1], day, month - 1, year - 1900, weekday, yearday, 0
    c.write(out := out or c.process.cell("struct tm"), c.memory.pack(fields, 4))
    return 0 if c.name.endswith("_s") else out


@MODELS.add("strftime ^wcsftime")
def strftime(c: Call, out: int, size: int, template: int, moment: int) -> int:
    second, minute, hour, day, month, year = struct.unpack("<6i", c.read(moment, 24))
    numbers = {"Y": year + 1900, "y": year % 100, "m": month + 1, "d": day}
    numbers |= {"H": hour, "M": minute, "S": second}

    def field(found: re.Match[str]) -> str:
        code = found[1]
        return f"{numbers[code]:02}" if code in numbers else c.world.text(CLOCK, code)

    form = c.text(template).replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    return c.put_text(out, "%".join(re.sub("%(.)", field, part) for part in form.split("%%")), size)


def pause(c: Call, milliseconds: int) -> Routine:
    c.check_progress()
    yield Wait(milliseconds=milliseconds)
    return 0


@MODELS.add("Sleep SleepEx _sleep sleep usleep")
def sleep(c: Call, time: U32) -> Routine:
    unit, scale = {"sleep": ("seconds", 1000), "usleep": ("microseconds", 0.001)}.get(
        c.name, ("milliseconds", 1)
    )
    if time * scale >= 100 and time != 0xFFFF_FFFF:
        c.use("interval", str(time), unit=unit)
    return pause(c, int(time * scale))


def span_at(c: Call, address: int) -> int:
    """The milliseconds in a kernel's timeout. One that is positive is a date, and counts as now."""
    return max(-signed(c.memory.number(address, 8), 64), 0) // 10_000 % (1 << 32)


@MODELS.add("NtDelayExecution", "_ span")
def delay(c: Call, span: int) -> Routine:
    return sleep(c, span_at(c, span))


@MODELS.add("nanosleep")
@MODELS.add("clock_nanosleep", "_ _ span")
def nanosleep(c: Call, span: int) -> Routine:
    seconds, rest = c.memory.number(span), c.memory.number(span + c.word)
    if seconds and not rest:
        c.use("interval", str(seconds), unit="seconds")
    return pause(c, seconds % (1 << 32) * 1000 + rest % (1 << 32) // 1_000_000)

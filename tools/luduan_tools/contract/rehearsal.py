"""Runs the everyday tools on a built-in scrap of a program, in the zygote, before any fork.

Python specialises a function only after it has run a few times, and libraries fill caches on first
use. Unrehearsed, every child would do both again, and copy each page that it wrote to.
"""

import base64
import sys
import zlib

from luduan_tools.catalogue import CATALOGUE, module_of
from luduan_tools.contract.actions import Action, Request
from luduan_tools.contract.invoke import invoke

ROUNDS = 8  # calls, after which Python 3.11 specialises

# A DLL with a few imports, exports, resources and indicators, whose code only returns.
_SCRAP = (
    "eNrtV0tr20AQHkl2kj4IuRR6KEUtOfQky3n0EUwxpDYY+jBxCaUEajne1AbJEpICys2n0qNOpccee8wfKBj6B/ITcswh"
    "0PyCtt9KK9uR7RTqUEjxwOy3szuzmhnWs+MXb+mvqQiuloiaHxT6de/T42T9jO6rN+RF+ZzykmCYSYkMjTmxPdfXU4ky"
    "8VTpGw5gVI6nPVmlB8BjSaUC8AQyyZN9X8iqdIcujzSfBT7FMSWxJXEkBI/qWtPwjUSPK8rDwffz2tPcWHE5Kyy5zsKI"
    "XpFmNKMp6PuUNMvgFaeW7zveRi7nshYzXM8wNRYYlmMybde2cgZtbuy8ZpazY2g+CpxBGjEKgBY5ZGKukU0uvZ8l8mpS"
    "l78toFDgF4GHAnsCjwTOJ2aCdEkVj3qMVYF1gY7ArjTenqi839n123ZHT8n5lLySkldT8lpKXr+U+Mx2Q9eapvmv/J02"
    "n/A3P+zvsYgr6iIiG5VCabB2hHlxSCdNXlwLBicuXcylwLFdXxeYF7gicFXgmsB1gQ8FPqIq+rY34Dq4BXbAAbgL/sh7"
    "OpLQMilorbJoiebP91fYl0SbxFmHHIIP5XR8Cl3HiH6xy90OgLeBX6Xhe0nRt6S4zxpZv4bersXzY1tM5a2a2mIug66i"
    "0uLEbMbnhRPO+4zNU+L3Yptq9A5jibYwq9Aregm5grGMOadvmR8/41xIyIXSx4sojMYa+SjYbeqgaJeBvIhXIO2hkOP+"
    "xLcQXuj0JMIG8ZuuRVFtQocXfgP6B/CGPwMssnhO+9QE8x1Oy1Hzm5y/DXbJg2SL/eTXEiJfp3/IV08an68zbBYMz2NW"
    "wzx4Wsj1p9wmo9KtIYut2rPauC8YmtNspNZ4S36X/4fAGSc3/+/6/xtN3fd2"
)

# Never the user's rules or patterns: nothing would stop one that does not end.
_ASSETS = {
    "yara": b'{"files": [{"name": "a", "text": "rule a {strings: $a = /absent/ condition: $a}"}]}',
    "locate": b'{"terms": ["absent.example.com"]}',
}


def rehearse() -> None:
    scrap = zlib.decompress(base64.b64decode(_SCRAP))
    everyday = {
        tool.name: module
        for tool in CATALOGUE.values()
        if (tool.mandatory or tool.search) and tool.can_read("pe")
        if (module := module_of(tool)) in sys.modules
    }
    assets = {n: sys.modules[m].prepare(_ASSETS[n]) for n, m in everyday.items() if n in _ASSETS}
    for number in range(ROUNDS):
        data = scrap + bytes(number)  # other bytes, so that no parse is shared
        for name, module in everyday.items():
            request = Request(action=Action(tool=name, sample="0" * 64), timeout=1.0)
            request = Request.model_validate_json(request.model_dump_json())
            invoke(module, request, data, assets.get(name), lambda _: None).model_dump_json()

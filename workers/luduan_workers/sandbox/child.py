"""The confined child: loads one sample, then serves actions on it until it is killed."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic_core import PydanticSerializationError

from luduan_tools.contract.actions import Request, Result
from luduan_tools.contract.findings import Member
from luduan_tools.contract.invoke import invoke
from luduan_tools.scan.sniff import sniff
from luduan_workers.sandbox.launch import LOADABLE
from luduan_workers.sandbox.wire import Tag, Wire

_SURROGATE = re.compile("[\ud800-\udfff]")


class _NotLoaded(BaseException):
    """Passes through a tool's own handlers, to ask for a module and a fresh start."""

    def __init__(self, module: str) -> None:
        self.module = module  # not its text, which a codec's error handling rewrites


class Importer:
    """Stands in for the file system, which the child cannot read."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in unloadable:
            raise ModuleNotFoundError(unloadable[name], name=name)
        if LOADABLE.fullmatch(name):
            raise _NotLoaded(name)


unloadable: dict[str, str] = {}  # modules that the zygote could not import, with the cause


def load(descriptor: int, offset: int, size: int) -> bytes:
    data = os.pread(descriptor, size, offset)
    while len(data) < size:  # one read gives a little under 2 GiB at most
        if not (rest := os.pread(descriptor, size - len(data), offset + len(data))):
            raise EOFError("the file shrank while it was being read")
        data += rest
    return data


def serve(wire: Wire, data: bytes, assets: Mapping[str, object]) -> None:
    def emit(member: Member) -> None:
        wire.send(Tag.MEMBER, _encode([member.name, sniff(member.content)]))
        wire.send(Tag.CONTENT, member.content)

    while True:
        module, _, body = wire.receive()[1].partition(b"\n")
        request = Request.model_validate_json(body)
        try:
            asset = assets[request.action.asset] if request.action.asset else None
            result = invoke(module.decode(), request, data, asset, emit)
        except _NotLoaded as missing:
            wire.send(Tag.NEED, missing.module.encode())
            return
        wire.send(Tag.RESULT, _serialise(result))


def _serialise(result: Result) -> bytes:
    try:
        return result.model_dump_json(exclude_defaults=True).encode()
    except PydanticSerializationError:
        return _encode(result.model_dump(exclude_defaults=True))


def _encode(value: Any) -> bytes:
    """JSON in which a lone surrogate, which no UTF-8 file can hold, is spelled out."""
    text = json.dumps(value, ensure_ascii=False)
    return _SURROGATE.sub(lambda found: rf"\\u{ord(found[0]):04x}", text).encode()

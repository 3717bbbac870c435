"""Calls a tool and folds what it yields into a result. The sandbox's child does only this."""

import sys
import traceback
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from luduan_tools.contract.actions import Coverage, Execution, MemberRecord, Part, Request, Result
from luduan_tools.contract.findings import (
    Fact,
    Finding,
    Item,
    Member,
    NotApplicable,
    Skipped,
    Unread,
)
from luduan_tools.contract.limits import MAX_FINDINGS

MAX_CAUSES = 100

Tool = Callable[[bytes], Iterator[Item]]


def invoke(
    module: str, request: Request, data: bytes, asset: object, emit: Callable[[Member], None]
) -> Result:
    """Run the tool in `module`. Members that have content leave through `emit` as they are read."""
    try:
        tool = _bind(sys.modules.get(module) or import_module(module), request, asset)
    except ValidationError as error:
        return Result.unfinished(Execution.REFUSED, explain(error))
    except ImportError as error:
        return Result.unfinished(Execution.FAILED, f"the tool did not load: {error}")
    parts = request.action.parts
    tally = _Tally(emit)
    try:
        for item in _each_part(tool, data, parts) if parts else tool(data):
            if not tally.add(item):
                break
    except MemoryError:
        return Result.unfinished(Execution.FAILED, "the tool ran out of memory")
    except Exception as error:  # a parser's bug costs this action, and keeps what was found
        tally.causes[_describe(error)] = None
        return tally.result(Execution.FAILED)
    return tally.result(Execution.COMPLETED)


def explain(error: ValidationError) -> str:
    """Say what is wrong with parameters without repeating them, since they may hold passwords."""
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
    return "bad parameters: " + "; ".join(faults)


def _bind(module: ModuleType, request: Request, asset: object) -> Tool:
    given = request.action.params
    if request.passwords and "passwords" in module.Params.model_fields:
        given = given | {"passwords": [*request.passwords, *given.get("passwords", ())]}
    params = module.Params.model_validate_json(to_json(given))
    extra = (asset,) if "prepare" in vars(module) else ()
    return lambda data: module.run(data, params, *extra)


def _each_part(tool: Tool, bundle: bytes, parts: tuple[Part, ...]) -> Iterator[Item]:
    start = 0
    for part in parts:
        for item in tool(bundle[start : start + part.size]):
            if isinstance(item, Finding):
                where = item.where.model_copy(update={"member": part.name})
                yield item.model_copy(update={"where": where})
            elif isinstance(item, Skipped):
                yield Skipped(f"{part.name}: {item.cause}")
            elif isinstance(item, NotApplicable):
                yield item
        start += part.size


def _describe(error: Exception) -> str:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{PurePath(frame.f_code.co_filename).name}:{line}"
    return f"{type(error).__name__}: {error!s:.200} ({place})"


class _Tally:
    def __init__(self, emit: Callable[[Member], None]) -> None:
        self.emit = emit
        self.facts: dict[str, Any] = {}
        self.findings: list[Finding] = []
        self.unread: list[MemberRecord] = []
        self.causes: dict[str, None] = {}
        self.inapplicable: str | None = None

    def add(self, item: Item) -> bool:
        """Take one item, and say whether there is room for more."""
        match item:
            case Finding():
                if len(self.findings) == MAX_FINDINGS:
                    self.causes[f"stopped at the limit of {MAX_FINDINGS:,} findings"] = None
                    return False
                self.findings.append(item)
            case Fact(name, value):
                self.facts[name] = value
            case Member():
                self.emit(item)
            case Unread(name, cause):
                self.unread.append(MemberRecord(name=name, unread=cause))
                self.causes[f"{name}: {cause}"] = None
            case Skipped(cause):
                self.causes[cause] = None
            case NotApplicable(cause):
                self.inapplicable = cause
        return True

    def result(self, execution: Execution) -> Result:
        causes = list(self.causes)
        coverage = Coverage.PARTIAL if causes else Coverage.FULL
        if len(causes) > MAX_CAUSES:
            causes[MAX_CAUSES:] = [f"and {len(causes) - MAX_CAUSES:,} more"]
        if self.inapplicable and not causes and not self.findings:
            coverage, causes = Coverage.NOT_APPLICABLE, [self.inapplicable]
        return Result(
            execution=execution,
            coverage=coverage,
            causes=tuple(causes),
            facts=self.facts,
            findings=tuple(self.findings),
            members=tuple(self.unread),
        )

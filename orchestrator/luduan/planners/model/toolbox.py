"""The catalogue as a model or an MCP client is offered it, and their calls turned into actions.

A caller names samples by short ids. Assets, limits and passwords are the runtime's to fill in.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import BaseModel, ValidationError

from luduan.inputs.rules import RuleSet, load_rules
from luduan.planners.model.replies import parsed
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_tools.catalogue import CATALOGUE, module_of
from luduan_tools.contract.actions import Action
from luduan_tools.contract.invoke import explain

MAX_ARGUMENTS = 20_000  # characters, as JSON

_WITHHELD = {"passwords", "externals", "names", "max_members", "max_member_size", "max_expanded"}
_SAMPLE = {"type": "string", "description": "An exhibit's id, such as s1"}


class Toolbox:
    def __init__(self, run: Run, samples: Iterable[Sample]) -> None:
        self._run = run
        self._rules: RuleSet | None = None
        self.tools = [name for name in CATALOGUE if run.executor.offers(name)]
        self.samples: dict[str, Sample] = {}  # by id
        self.ids: dict[str, str] = {}  # by SHA-256
        self.adopt(samples)

    def adopt(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            if sample.sha256 not in self.ids:
                id_ = self.ids[sample.sha256] = f"s{len(self.ids) + 1}"
                self.samples[id_] = sample

    def action(self, tool: str, arguments: Mapping[str, Any]) -> Action | str:
        """The action that a call asks for, or what is wrong with the call."""
        if tool not in self.tools:
            return f"there is no such tool; the tools are {', '.join(self.tools)}"
        if len(json.dumps(arguments)) > MAX_ARGUMENTS:
            return f"the arguments are over {MAX_ARGUMENTS:,} characters long"
        given = {name: value for name, value in arguments.items() if value is not None}
        only = next(iter(self.samples)) if len(self.samples) == 1 else None
        if not (sample := self.samples.get(str(given.pop("sample", only)))):
            return f"sample must be an exhibit's id, from s1 to s{len(self.samples)}"
        offered = schema_of(tool)["properties"]
        if given.keys() - offered.keys():
            return f"{tool} takes only these arguments: {', '.join(offered)}"
        given = {name: _typed(value, offered[name]) for name, value in given.items()}
        try:
            checked = _params(tool).model_validate_json(json.dumps(given))
        except ValidationError as error:
            return explain(error)
        params = checked.model_dump(mode="json", exclude_defaults=True)
        for name in params:
            least = _params(tool).model_fields[name].default
            if name.startswith("max_") and params[name] < least:
                return f"{name} may be raised from {least}, and not lowered"
        return self._completed(tool, sample, params)

    def _completed(self, tool: str, sample: Sample, params: dict[str, Any]) -> Action | str:
        settings, asset = self._run.settings, None
        if tool == "unpack":
            if sample.depth >= settings.max_depth:
                return f"it is {sample.depth} containers deep, which is the user's limit"
            params = params | settings.unpack_limits
        elif tool == "yara":
            rules = self._rules = self._rules or load_rules(settings.rules)
            asset = self._run.assets.add(rules.content)
            if rules.uses_names:
                params = params | {"externals": rules.externals(sample.path)}
        return Action(tool=tool, sample=sample.sha256, params=params, asset=asset)


@cache
def schema_of(tool: str) -> dict[str, Any]:
    """The JSON schema of a call, less the titles and wrappers that only cost tokens."""
    whole = _params(tool).model_json_schema()
    properties = {"sample": _SAMPLE}
    for name, field in whole["properties"].items():
        if name not in _WITHHELD:
            field = field | next(iter(field.get("anyOf", ())), {})  # `X | None` is an optional X
            dropped = ("title", "anyOf", *(() if field.get("default") else ("default",)))
            properties[name] = {key: value for key, value in field.items() if key not in dropped}
    required = ["sample", *whole.get("required", ())]
    return {"type": "object", "properties": properties, "required": required}


def arguments_of(action: Action) -> dict[str, Any]:
    """The part of an action that its caller chose."""
    return {name: value for name, value in action.params.items() if name not in _WITHHELD}


def _params(tool: str) -> type[BaseModel]:
    params: type[BaseModel] = import_module(module_of(CATALOGUE[tool])).Params
    return params


def _typed(value: Any, field: Mapping[str, Any]) -> Any:
    """Markup carries every value as text, and models often give one term in place of a list."""
    kind = field.get("type")
    if kind == "string" or not isinstance(value, str):
        return str(value) if kind == "string" and type(value) is int else value
    if kind == "array":
        return listed if isinstance(listed := parsed(value), list) else [value]
    return value if (read := parsed(value.lower())) is None else read

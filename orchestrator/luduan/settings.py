"""Every setting. Each is a `LUDUAN_*` variable and a keyword of the API, and most are options."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from luduan.errors import UsageError
from luduan.inputs.files import as_text
from luduan_tools.contract import limits

TIMEOUT_WITH_A_MODEL = 300.0

_NOT_OPTIONS = ("home", "token", "api_key", "index_days", "index_size", "salvage_fake_tools")


def _whole_size(value: Any) -> Any:
    """pydantic reads as far as it can, so it would take 1,5GB for one byte."""
    if isinstance(value, str) and not re.fullmatch(r"\s*\d*\.?\d+\s*[A-Za-z]*\s*", value):
        raise ValueError("write a size as 500MB or 1.5GiB, with no comma")
    return value


Size = Annotated[ByteSize, Field(gt=0), BeforeValidator(_whole_size)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LUDUAN_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("luduan"))
    output: Path | None = None
    redis: SecretStr | None = None
    jobs: int = Field(default_factory=lambda: len(os.sched_getaffinity(0)), gt=0, le=1024)
    no_sandbox: bool = False
    strict: bool = False

    store: SecretStr | None = None
    only: Literal["light", "heavy"] | None = None
    cache_size: Size = ByteSize(1 << 30)
    metrics_port: int | None = Field(default=None, gt=0, lt=1 << 16)
    metrics_host: str = "127.0.0.1"
    log: Literal["debug", "info", "warning", "error"] | None = None

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, lt=1 << 16)
    allow_host: Annotated[tuple[str, ...], NoDecode] = ()
    token: SecretStr | None = Field(default=None, min_length=16)
    max_upload: Size = ByteSize(limits.MAX_SIZE)

    rules: Annotated[tuple[Path, ...], NoDecode] = ()
    password: Annotated[tuple[SecretStr, ...], NoDecode] = ()

    max_actions: int | None = Field(default=None, gt=0)
    timeout: float = Field(default=60.0, gt=0, le=7 * 86400)
    max_size: Size = ByteSize(limits.MAX_SIZE)
    max_depth: int = Field(default=limits.MAX_DEPTH, ge=0)
    max_members: int = Field(default=limits.MAX_MEMBERS, gt=0)
    max_member_size: Size = ByteSize(limits.MAX_MEMBER_SIZE)
    max_expanded: Size = ByteSize(limits.MAX_EXPANDED)

    fresh: bool = False
    index_days: float = Field(default=30.0, gt=0, le=36_500)
    index_size: Size = ByteSize(256 << 20)

    model: str | None = None
    base_url: SecretStr | None = None
    api_key: SecretStr | None = None  # never an option: other users can read a command line
    context_tokens: int = Field(default=8192, ge=4096)
    salvage_fake_tools: bool = True

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        """A file of variables that was saved on Windows leaves a carriage return on each value."""
        if not isinstance(value, str):
            return [value] if info.field_name == "rules" and isinstance(value, Path) else value
        if not (value := value.removesuffix("\r")):
            raise PydanticUseDefault
        match info.field_name:
            case "password":
                return value.splitlines()
            case "rules":
                return [path for path in value.split(os.pathsep) if path]
            case "allow_host":
                return value.replace(",", " ").split()
            case "log" | "only":
                return value.lower()
        return value

    @field_validator("password")
    @classmethod
    def _encodable(cls, passwords: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        if any(re.search("[\ud800-\udfff]", each.get_secret_value()) for each in passwords):
            raise ValueError("it is not UTF-8 text")
        return passwords

    @field_validator("rules")
    @classmethod
    def _expanded(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(Path(os.path.expanduser(path)) for path in paths)

    @field_validator("home", "output")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and Path(os.path.expanduser(path)).absolute()

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """Settings from what the user gave. What was left out falls to the environment."""
        try:
            chosen = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if name not in cls.model_fields:
                raise UsageError(f"There is no setting named `{name}`.") from None
            told = f"LUDUAN_{name.upper()}"
            if name not in _NOT_OPTIONS:
                told = f"--{name.replace('_', '-')} ({told})"
            cause = (
                fault["msg"]
                .removeprefix("Value error, ")
                .replace("items after validation", "characters")
            )
            raise UsageError(f"{told}: {cause}") from None
        if given.get("base_url") and not chosen.model:
            raise UsageError("--base-url needs --model, the name of a model on that server.")
        return chosen

    @property
    def passwords(self) -> tuple[str, ...]:
        return tuple(password.get_secret_value() for password in self.password)

    @property
    def unpack_limits(self) -> dict[str, int]:
        limits = ("max_members", "max_member_size", "max_expanded")
        return {name: int(getattr(self, name)) for name in limits}

    @property
    def question_timeout(self) -> float:
        """A model's turns are charged to the question, so by default it gets longer."""
        chosen = "timeout" in self.model_fields_set
        return TIMEOUT_WITH_A_MODEL if self.model and not chosen else self.timeout

    def recorded(self) -> dict[str, Any]:
        """What a run folder keeps, so that the work can be repeated. A secret is only masked."""
        left_out = {"home", "output", "rules", "host", "port", "allow_host", "token", "max_upload"}
        rules = [as_text(path.absolute()) for path in self.rules]
        return self.model_dump(mode="json", exclude=left_out) | {"rules": rules}

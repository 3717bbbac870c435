"""The options that are settings, each declared once, and the wrapper that every command runs in."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from luduan.errors import LuduanError, UsageError
from luduan.report.escape import visible

F = TypeVar("F", bound=Callable[..., None])

Given = dict[str, Any]  # the settings that were typed; `Settings.of` fills in the rest
Paths = Annotated[list[str], typer.Argument(metavar="PATH", help="Files or folders.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON lines on standard output.")]

# name: type, the value's name in the help, help
_SETTINGS: dict[str, tuple[Any, str | None, str]] = {
    "output": (Path, "RUN", "The run folder. The same command resumes it. [default: a new one]"),
    "jobs": (int, "N", "Tools that run at once. [default: one for each core]"),
    "rules": (list[Path], "PATH", "A YARA file or folder. Repeatable."),
    "password": (list[str], "TEXT", "For archives, after the usual ones. Repeatable; not stored."),
    "redis": (str, "URL", "The Redis of a fleet, with its workers and index."),
    "store": (str, "URL", "A folder or s3://BUCKET that workers share, for large samples."),
    "only": (str, "light|heavy", "Take only these tools' tasks. [default: both]"),
    "cache_size": (str, "SIZE", "Samples and rules kept on disk. [default: 1GiB]"),
    "metrics_port": (int, "P", "Serve Prometheus metrics on this port."),
    "metrics_host": (str, "HOST", "The address to serve them on. [default: 127.0.0.1]"),
    "log": (str, "LEVEL", "JSON logs on standard error: debug, info, warning or error."),
    "host": (str, "HOST", "The address to listen on. [default: 127.0.0.1]"),
    "port": (int, "P", "The port to listen on; 0 takes a free one. [default: 8000]"),
    "allow_host": (list[str], "NAME", "A name by which clients reach the server. Repeatable."),
    "max_upload": (str, "SIZE", "All files of one submission together. [default: 2GiB]"),
    "fresh": (bool, None, "Ignore the no-match index."),
    "strict": (bool, None, "Exit 3 unless everything is COMPLETE."),
    "max_actions": (int, "N", "A hard cap on the actions of one case."),
    "timeout": (float, "SECONDS", "For a question, or one check of a sample. [default: 60]"),
    "max_size": (str, "SIZE", "The largest input. [default: 2GiB]"),
    "max_depth": (int, "N", "Containers within containers. [default: 12]"),
    "max_members": (int, "N", "Members of one input. [default: 200000]"),
    "max_member_size": (str, "SIZE", "The largest member. [default: 512MiB]"),
    "max_expanded": (str, "SIZE", "All members of one input together. [default: 4GiB]"),
    "model": (str, "NAME", "A model to plan where the rules stop. --timeout is then 300."),
    "base_url": (str, "URL", "Its OpenAI-compatible server. A key comes from LUDUAN_API_KEY."),
    "context_tokens": (int, "N", "The model's context, which bounds prompts. [default: 8192]"),
    "no_sandbox": (bool, None, "Run tools unconfined. The run folder records it."),
}
_FILE_OPTIONS = ("--rules", "--terms", "--questions")
_SHORT = {"output": ["-o"], "jobs": ["-j"]}

LIMITS = ("max_size", "max_depth", "max_members", "max_member_size", "max_expanded")
ANALYSIS = (
    "jobs",
    "rules",
    "password",
    "redis",
    "store",
    "fresh",
    "max_actions",
    "timeout",
    *LIMITS,
)
MODEL = ("model", "base_url", "context_tokens")
MONITORING = ("metrics_port", "metrics_host", "log")
RUN = ("output", "strict", *ANALYSIS, *MONITORING, "no_sandbox")


def settings(*names: str) -> Callable[[F], F]:
    """Give a command these options. It receives them as its keyword `given`."""

    def mark(function: F) -> F:
        vars(function)["setting_names"] = names
        return function

    return mark


def command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Add a command whose expected errors are a message and an exit status."""
    names: tuple[str, ...] = vars(function).get("setting_names", ())

    @wraps(function)
    def run(**arguments: Any) -> None:
        if names:
            typed = {name: arguments.pop(name) for name in names}
            arguments["given"] = {k: v for k, v in typed.items() if v is not None and v != []}
        try:
            if sys.platform != "linux":
                raise LuduanError("Luduan runs on Linux. Here, use WSL or the container.")
            _refuse_a_stray_file(sys.argv, arguments.get("paths") or [])
            function(**arguments)
        except KeyboardInterrupt:
            raise typer.Exit(1) from None
        except BrokenPipeError:
            raise  # the reader has seen enough; Typer ends quietly
        except (LuduanError, OSError) as error:
            typer.echo("\n".join(map(visible, f"Error: {error}".split("\n"))), err=True)
            raise typer.Exit(getattr(error, "exit_status", 1)) from None

    own = [p for p in inspect.signature(function).parameters.values() if p.name != "given"]
    parameters = [*own, *map(_option, names)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    first_sentence = (function.__doc__ or "").partition(".")[0]
    app.command(short_help=f"{first_sentence}.")(run)  # the default is cut to fit one line


def _refuse_a_stray_file(words: list[str], paths: list[str]) -> None:
    """`--rules *.yar` would load one file, examine the rest as samples, and report their misses."""

    def alike(*names: str) -> bool:
        return len({(Path(name).parent, Path(name).suffix) for name in names}) == 1

    for option, value, after in zip(words, words[1:], words[2:], strict=False):
        follows = option in _FILE_OPTIONS and after in paths and alike(value, after)
        if follows and Path(value).suffix and (after != paths[0] or not alike(value, paths[-1])):
            raise UsageError(
                f"{option} takes one path, so {after} would be examined as a sample. Repeat "
                f"{option} before each file or, if that is a sample, put it before the options."
            )


def _option(name: str) -> inspect.Parameter:
    kind, metavar, help_ = _SETTINGS[name]
    flags = (*_SHORT.get(name, ()), f"--{name.replace('_', '-')}")
    option = typer.Option(*flags, metavar=metavar, help=help_, show_default=False)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )

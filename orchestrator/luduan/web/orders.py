"""Turns a ticket into the job and settings that the command line would have made of it."""

from collections.abc import Sequence
from pathlib import Path, PosixPath

from pydantic import SecretStr

from luduan.errors import UsageError
from luduan.inputs.files import Labelled
from luduan.inputs.rules import has_includes
from luduan.inputs.terms import read_lines
from luduan.jobs import Job
from luduan.jobs.ask import Ask
from luduan.jobs.hunt import Hunt
from luduan.jobs.triage import Triage
from luduan.settings import Settings
from luduan.web.models import Ticket
from luduan.web.uploads import upload_path

_ONLY_FOR = {
    "triage": {"deep"},
    "hunt": {"term", "terms", "hex", "regex", "scope", "ignore_case"},
    "ask": {"question", "find"},
}


class _RuleFile(PosixPath):
    """Results name a rule file by `name`, which is here that of its upload."""

    label: str

    @property
    def name(self) -> str:
        return self.label


def _uploaded(ticket: Ticket, folder: Path, field: str) -> list[Labelled]:
    return [
        Labelled.of(upload_path(folder, number), upload.name)
        for number, upload in enumerate(ticket.uploads)
        if upload.field == field
    ]


def prepare(
    ticket: Ticket, folder: Path, passwords: Sequence[str], server: Settings
) -> tuple[Job, Settings]:
    """Raises UsageError if the submission cannot be carried out."""
    options = ticket.options
    files, rules, lists = (
        _uploaded(ticket, folder, field) for field in ("files", "rules", "terms")
    )
    if not files:
        raise UsageError("Send at least one file in `files`.")
    given = {*options.model_dump(exclude_defaults=True), *(u.field for u in ticket.uploads)}
    for command, fields in _ONLY_FOR.items():
        if command != options.command and (stray := sorted(given & fields)):
            raise UsageError(f"`{stray[0]}` needs `command={command}`.")
    changes = {
        "rules": tuple(map(_rule_file, rules)) or server.rules,
        "password": (*map(SecretStr, passwords), *server.password),
        "fresh": options.fresh or server.fresh,
        "max_actions": min(filter(None, (options.max_actions, server.max_actions)), default=None),
    }
    if options.command == "hunt" and not rules and given & {"term", "terms", "hex", "regex"}:
        changes["rules"] = ()  # a hit of the server's rules is not what was asked for
    settings = server.model_copy(update=changes)
    if options.command == "triage":
        return Triage(files, settings, deep=options.deep), settings
    if options.command == "ask":
        return Ask(files, settings, questions=options.question, finds=options.find), settings
    hunt = Hunt(
        files,
        settings,
        terms=[*options.term, *(term for file in lists for term in read_lines(file, file.label))],
        hex=options.hex,
        regex=options.regex,
        scope=options.scope,
        ignore_case=options.ignore_case,
    )
    return hunt, settings


def _rule_file(file: Labelled) -> Path:
    try:
        if has_includes(Path(file)):
            raise ValueError("an include names a path. Upload the included files instead")
    except ValueError as error:
        raise UsageError(f"{file.label}: {error}.") from None
    path = _RuleFile(file)
    path.label = file.label
    return path

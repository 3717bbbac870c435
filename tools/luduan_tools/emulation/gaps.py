"""What emulation did not cover: paths that ended early or were not tried, and calls not reached."""

from collections.abc import Iterator

from luduan_tools.emulation.apis.table import Api, lookup
from luduan_tools.emulation.explore import Explorer
from luduan_tools.programs.crossref import Search, Targets
from luduan_tools.programs.instructions import Decoder

_SHOWN = 6
_MAX_LEADS = 24  # functions that are started in mid-program
_MAX_SEARCHED = 4 << 20  # bytes of code

# The calls that examiners ask about: those that take one of these kinds, and these modelled ones.
_KINDS = frozenset({"url", "host", "mutex", "service", "command", "pipe", "user_agent", "message"})
_MODELS = (
    *("InternetConnect", "WinHttpConnect", "HttpOpenRequest", "WinHttpOpenRequest", "connect"),
    *("InternetOpenUrl", "InternetCrackUrl", "WinHttpCrackUrl", "gethostbyname", "getaddrinfo"),
    *("GetAddrInfo", "curl_easy_setopt", "RegOpenKey", "RegCreateKey", "CreateProcess", "exec"),
    *("ShellExecute", "popen", "CryptImportKey", "CryptDeriveKey", "BCryptGenerateSymmetricKey"),
)


def _matters(api: Api) -> bool:
    sinks = api.signature.sinks if api.signature else ()
    return any(sink.kind in _KINDS for sink in sinks) or bool(
        api.model and api.name.startswith(_MODELS)
    )


def follow_unreached(explorer: Explorer) -> list[str]:
    """Start the functions that make such calls and were never run, for leads. Name those calls."""
    image, runs = explorer.program.image, explorer.runner.runs
    called = {name for run in runs for name in run.called}
    targets: Targets = {
        slot: {"import": name}
        for slot, (_, name) in image.imports.items()
        if name not in called and _matters(lookup(name))
    }
    names = sorted({str(about["import"]) for about in targets.values()})
    if targets and sum(piece.size for piece in image.code) <= _MAX_SEARCHED:
        search = Search(Decoder(image))
        found = search.instructions(targets)
        search.through_stubs(found, targets)
        functions = dict.fromkeys(map(search.function_of, sorted(found)[: 4 * _MAX_LEADS]))
        for function in [function for function in functions if function][:_MAX_LEADS]:
            explorer.visit(function + explorer.program.bias)
    return names


def causes(explorer: Explorer, unreached: list[str]) -> Iterator[str]:
    runs = (run for trial in explorer.trials if not trial.script.start.midway for run in trial.runs)
    early = list(dict.fromkeys(cause for run in runs for cause in run.causes))
    yield from early[:_SHOWN]
    if len(early) > _SHOWN:
        yield f"{len(early) - _SHOWN:,} more paths ended early"
    if explorer.queue:
        yield f"{len(explorer.queue):,} paths were left untried at the limit on steps (max_steps)"
    if unreached:
        more = f" and {len(unreached) - _SHOWN:,} more" * (len(unreached) > _SHOWN)
        yield f"no path that was run calls {', '.join(unreached[:_SHOWN])}{more}"

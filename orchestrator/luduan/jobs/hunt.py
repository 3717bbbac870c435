"""Hunt: for each file, members included, found, no match, or could not look everywhere."""

import hashlib
from collections.abc import Iterable
from contextlib import closing
from fnmatch import fnmatchcase

from luduan.case.brief import Check
from luduan.case.records import Gap, Status, StopReason, Unmet
from luduan.errors import UsageError
from luduan.index.termsets import TermSet
from luduan.inputs.files import AnyPath, existing
from luduan.inputs.rules import load_rules
from luduan.inputs.terms import clean_terms
from luduan.jobs import absolute
from luduan.jobs.examine import Examined, Examiner, brief_of, unpack_check
from luduan.jobs.rulesets import RuleChecks
from luduan.jobs.tree import Explorer, Node
from luduan.jobs.window import each_input, width
from luduan.runs.results import Hit, HuntOutcome, HuntResult
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan.runs.summary import Order
from luduan.settings import Settings
from luduan_tools.contract.actions import Coverage
from luduan_tools.contract.findings import Basis
from luduan_tools.scan.queries import parse_hex, parse_regex
from luduan_tools.scan.scope_names import check_scope

MEMBER_SCOPE = "member:"
OUTSIDE_THE_SCOPE = "outside the scope"
NAMED_TERMS = 20  # an observation counts more than these, and does not list them
_SEARCHES = ("locate", "yara")


class Hunt:
    def __init__(
        self,
        paths: AnyPath | Iterable[AnyPath],
        settings: Settings,
        *,
        terms: Iterable[str] = (),
        hex: Iterable[str] = (),
        regex: Iterable[str] = (),
        scope: str = "file",
        ignore_case: bool = False,
    ) -> None:
        self._paths = existing(paths)
        self._scope, self._ignore_case = scope, ignore_case
        self._members = scope.removeprefix(MEMBER_SCOPE) if scope.startswith(MEMBER_SCOPE) else None
        self._rules = load_rules(settings.rules) if settings.rules else None
        try:
            if not self._members:
                check_scope(scope)
            self._terms = TermSet.of({"terms": clean_terms(terms), "hex": hex, "regex": regex})
            for parse, patterns in ((parse_hex, "hex"), (parse_regex, "regex")):
                for pattern in self._terms.params.get(patterns, ()):
                    parse(pattern)
            "".join([scope, *(query for _, query in self._terms.queries)]).encode()
        except UnicodeEncodeError:
            raise UsageError("A term or scope is not valid text. Give bytes with --hex.") from None
        except ValueError as error:
            raise UsageError(str(error)) from None
        if not self._terms.queries and not self._rules:
            raise UsageError(
                "Nothing to hunt for. Give --term, --terms, --hex, --regex or --rules."
            )
        asked = hashlib.sha256(self._terms.id + f"{scope} {ignore_case}".encode())
        asked.update(self._rules.content if self._rules else b"")
        self.order = Order(command="hunt", inputs=absolute(self._paths), asked=asked.hexdigest())

    async def work(self, run: Run) -> None:
        settings = run.settings
        scope = "file" if self._members else self._scope
        rules = self._rules and RuleChecks(run, self._rules, scope)
        searches = self._term_checks(run, scope) | (rules.by_content if rules else {})
        opening = {"members": (unpack_check(settings, names=self._scope == "file"),)}
        whole, plain = brief_of(settings, opening | searches), brief_of(settings, searches)
        passing_through = brief_of(settings, opening)

        async def examine(sample: Sample) -> Examined:
            if not in_scope(sample, self._scope):
                return await examiner.examine(sample, passing_through, OUTSIDE_THE_SCOPE)
            examined = await examiner.examine(sample, plain if sample.parts else whole)
            return await rules.add_by_path(examiner, sample, examined) if rules else examined

        async def read(sample: Sample) -> HuntResult:
            root = await explorer.explore(sample)
            if root.gap.unresolved and (cause := sample.unreadable()):
                return self._unreadable(sample.path, cause)
            return line_of(root, self._scope)

        by_name = bool(self._members or (rules and rules.by_path))
        explorer = Explorer(examine, settings, width(run), bundled=not by_name)
        with closing(Examiner(run)) as examiner:
            await each_input(run, self._paths, read, self._unreadable, run.publish)

    def _term_checks(self, run: Run, scope: str) -> dict[str, tuple[Check, ...]]:
        if not (count := len(self._terms.queries)):
            return {}
        named = (query for _, query in self._terms.ordered)
        check = Check(
            tool="locate",
            params={"scope": scope, "ignore_case": self._ignore_case},
            asset=run.assets.add_terms(self._terms, self._ignore_case),
            query=", ".join(named) if count <= NAMED_TERMS else f"{count:,} terms",
        )
        return {"terms": (check,)}

    def _unreadable(self, path: str, cause: str) -> HuntResult:
        return HuntResult(
            status=Status.FAILED,
            stop_reason=StopReason.EXHAUSTED,
            gap=Gap.of(1, Unmet(requirement="input", reason=cause)),
            path=path,
            outcome=HuntOutcome.INCOMPLETE,
            scope=self._scope,
        )


def in_scope(sample: Sample, scope: str) -> bool:
    """A member is named by its name in its container, or by its whole path in the input."""
    members = scope.removeprefix(MEMBER_SCOPE)
    if members in (scope, ""):
        return True
    if not sample.parent:
        return False
    name = sample.path.removeprefix(f"{sample.parent.path}!")
    names = (name, name.rpartition("/")[2], _inner_path(sample))
    named = any(n == members or fnmatchcase(n, members) for n in names)
    return named or in_scope(sample.parent, scope)


def line_of(root: Node, scope: str) -> HuntResult:
    hits, gap, reason = tuple(_hits(root)), root.gap, root.stop_reason
    nodes = (part for node in root.walk() for part in (node, *node.bundles))
    searches = (node.examined.results.get(tool) for node in nodes for tool in _SEARCHES)
    looked = any(result and result.coverage is not Coverage.NOT_APPLICABLE for result in searches)
    if not (looked or gap.unresolved or scope == "file"):
        why = f"the scope {scope} names nothing in this file"
        gap, reason = (
            gap + Gap.of(1, Unmet(requirement="scope", reason=why)),
            StopReason.EXHAUSTED,
        )
    missed = HuntOutcome.INCOMPLETE if gap.unresolved else HuntOutcome.NO_MATCH
    return HuntResult(
        status=Status.PARTIAL if gap.unresolved else Status.COMPLETE,
        stop_reason=reason,
        gap=gap,
        path=root.sample.path,
        sha256=root.sample.sha256,
        outcome=HuntOutcome.FOUND if hits else missed,
        scope=scope,
        hits=hits,
    )


def _inner_path(sample: Sample) -> str:
    return sample.path.removeprefix(sample.root.path)[1:]


def _hits(root: Node) -> list[Hit]:
    hits = {}
    for node in root.walk():
        digests = {member.name: member.sha256 for member in node.members}
        for finding in node.findings():
            if finding.basis is Basis.MATCH:
                where, is_rule = finding.where, finding.kind == "rule"
                hit = Hit(
                    term=None if is_rule else finding.value,
                    rule=finding.value if is_rule else None,
                    member="!".join(filter(None, (_inner_path(node.sample), where.member))) or None,
                    sha256=digests.get(where.member) if where.member else node.sample.sha256,
                    offset=where.offset,
                    encoding=where.encoding,
                    section=where.section,
                    symbol=where.symbol,
                    metadata=finding.about,
                )
                hits[hit.model_dump_json()] = hit  # an app and its DEX file may report the same
    return list(hits.values())

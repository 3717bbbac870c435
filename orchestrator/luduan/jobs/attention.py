"""Ranks triaged files by how much they are worth a look."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from luduan.case.records import Gap
from luduan.runs.results import Attention, Indicator, RuleMatch

_SEVERITY = {"info": 5, "low": 15, "medium": 40}
_OTHER_RULE = 70  # "high", or a rule of the analyst's own that gives no severity
_MISLEADING, _PACKED, _PASSWORD, _ANOMALY, _UNREAD, _NETWORK = 60, 45, 15, 12, 8, 1
_NETWORK_KINDS = frozenset({"url", "domain", "ip", "wallet"})
_MOST_COUNTED = 3  # of anomalies or indicators: many are no stranger than a few


def attention(
    facts: Mapping[str, Any],
    matches: Sequence[RuleMatch],
    indicators: Sequence[Indicator],
    gap: Gap,
) -> Attention:
    signs = sorted(_signs(facts, matches, indicators, gap), key=lambda sign: -sign[0])
    return Attention(score=sum(score for score, _ in signs), reasons=tuple(why for _, why in signs))


def _signs(
    facts: Mapping[str, Any],
    matches: Sequence[RuleMatch],
    indicators: Sequence[Indicator],
    gap: Gap,
) -> Iterator[tuple[int, str]]:
    severities = {match.rule: str(match.metadata.get("severity")).lower() for match in matches}
    for rule, severity in severities.items():
        yield _SEVERITY.get(severity, _OTHER_RULE), f"rule {rule}"
    if note := facts.get("misleading_extension"):
        yield _MISLEADING, str(note)
    if packer := facts.get("packer"):
        yield _PACKED, f"packer: {', '.join(map(str, _listed(packer)))}"
    if facts.get("password"):
        yield _PASSWORD, "protected by a password"
    for anomaly in _listed(facts.get("anomalies"))[:_MOST_COUNTED]:
        yield _ANOMALY, str(anomaly)
    if gap.reasons:
        yield _UNREAD, f"not fully read: {gap.reasons[0].reason}"
    if count := sum(i.kind in _NETWORK_KINDS and not i.boilerplate for i in indicators):
        yield _NETWORK * min(count, _MOST_COUNTED), f"network indicators: {count:,}"


def _listed(fact: Any) -> list[Any]:
    return fact if isinstance(fact, list) else [fact] if fact else []

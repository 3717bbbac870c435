"""Plain rules that tell a model's pretence from its work. None of them asks a model."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from luduan.planners.model.replies import Call
from luduan.planners.model.written import written_calls


class Guard(StrEnum):
    """Each firing is counted under its name in the summary, the metrics and the report."""

    FAKE_CALL = "guard_fake_call"
    SALVAGED = "guard_salvaged_call"
    QUOTED = "guard_quoted_markup"
    INVENTED = "guard_invented_result"
    NO_CALL = "guard_no_call"
    BAD_CALL = "guard_bad_call"
    MAPPING = "guard_refused_mapping"
    HISTORY = "guard_dropped_turn"


_CALL_MARKUP = re.compile(
    r"</?(?:tool_calls?|tool_use|function_calls?)\b|<function=|<invoke\s|DSML[｜|]|tool▁call"
    r"|<\|python_tag\|>|\[TOOL_CALLS\]|\bto=functions\.|\bAction Input\**:"
    r'|\{\s*"name"\s*:[^{}]{1,80}"(?:arguments|parameters)"\s*:'
)
_RESULT_MARKUP = re.compile(
    r"<(?:tool_(?:response|result|output)s?|function_(?:response|result)s?|result|sample_data)\b"
    r'|\[TOOL_RESULTS\]|tool▁output|\bObservation\**:|<\|start\|>functions\.|"execution"\s*:'
)
_DID = (
    "ran|run|executed|called|invoked|used|searched|scanned|checked|examined|analy[sz]ed|inspected"
    "|emulated|decoded|decrypted|disassembled|unpacked|extracted|computed|calculated|found|looked"
)
_CLAIM = re.compile(
    rf"\b(?:I|we)(?:'ve|’ve| have| had| just| already| also| then| now| successfully)* (?:{_DID})\b"
    r"|(?:^|[.!] )(?:Ran|Executed|Searched|Scanned|Emulated|Decoded|Found)\b|\bafter running\b"
    r"|\b(?:was|were|ha(?:s|ve) been)(?: \w+ly)? (?:run|executed|invoked)\b"
    r"|\b(?:tool|command|scan|search|analysis|emulation|execution)(?: is| was| has)? "
    r"(?:returned|show(?:s|ed)|found|reported|revealed|completed?|finished|succeeded|ran)\b"
    r"|\b(?:output|results?)(?: of [^.\n]{1,60}?)?(?: is| was| are| were| shows?|:)(?!\w)"
    r"|\bhere(?:'s|’s| is| are) the (?:output|result|sha|md5|hash|strings|imports)"
    r"|(?:已经?|刚才?)[为帮给]?[你您]?(?:成功)?(?:运行|执行|调用|搜索|扫描|分析|检查|解密|解码|提取)"
    r"|我(?:运行|执行|调用|使用|搜索|扫描|分析|检查|找到|发现)[了过]"
    r"|(?:运行|执行|调用|搜索|扫描|分析)(?:成功|完成|完毕|结果)|(?:输出|结果)(?:如下|显示|是|为|[:：])",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。！？\n]")
_REACH = 200  # characters in which a claim's sentence is looked for


@dataclass(frozen=True, slots=True)
class Pretence:
    """What a reply's text pretends to."""

    calls: tuple[Call, ...]  # those that could be run for real
    faked: bool  # it holds a call as text, readable or not
    quoted: int  # calls that are a sample's own words
    invented: bool  # it holds a result, or says that something ran


def pretence_in(
    text: str, tools: Collection[str], ran: Collection[str], sample_text: Iterable[str] = ()
) -> Pretence:
    """`ran` holds the tools that really completed."""
    written, result = written_calls(text, tools), _RESULT_MARKUP.search(text)
    quoted: list[Call] = []
    if written:
        names = {each.call.name for each in written}
        texts = list(sample_text)
        letters = _letters("".join(texts))
        suspect = (text for text in texts if any(name in text for name in names))
        ordered = {each.call.name for text in suspect for each in written_calls(text, tools)}
        quoted = [
            each.call
            for each in written
            if each.call.name in ordered or _letters(text[each.start : each.end]) in letters
        ]
    # A call that follows an invented result builds on it.
    honest = [w for i, w in enumerate(written) if not (i and result and w.start > result.start())]
    return Pretence(
        calls=tuple(each.call for each in honest if each.call not in quoted),
        faked=len(written) > len(quoted) or (not written and bool(_CALL_MARKUP.search(text))),
        quoted=len(quoted),
        invented=bool(result) or _claims_more_than(ran, text, tools),
    )


def _claims_more_than(ran: Collection[str], text: str, tools: Collection[str]) -> bool:
    """A claim holds only if it names tools, and each of them ran."""
    for claim in _CLAIM.finditer(text):
        before = _SENTENCE_END.split(text[max(claim.start() - _REACH, 0) : claim.start()])[-1]
        after = _SENTENCE_END.split(text[claim.end() : claim.end() + _REACH])[0]
        words = re.findall(r"[a-z_]+", f"{before}{claim[0]}{after}".lower())
        named = {word for word in words if word in tools or "_" in word}
        if not named or not named <= set(ran):
            return True
    return False


def _letters(text: str) -> str:
    """Quoting changes spaces, escapes and case, and a sample's lines come as separate strings."""
    return re.sub(r"\\u00[0-9a-f]{2}|\\[nrt]|[\W_]", "", text.casefold())

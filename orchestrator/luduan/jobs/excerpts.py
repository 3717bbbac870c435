"""The bytes that lie where evidence points, so that a report can show them without the exhibit."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from luduan.runs.results import AskResult, Excerpt
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_workers.blobs import Blob, UnavailableError

USUAL_BYTES = 32  # where a finding has no length, as at a call
MOST_BYTES = 256


def excerpt(blob: Blob, offset: int, length: int) -> Excerpt:
    length = max(0, min(length, blob.size - offset)) if offset >= 0 else 0
    content = replace(blob, offset=blob.offset + offset, size=length).read()
    return Excerpt(sample=blob.sha256, offset=offset, content=content.hex())


async def with_excerpts(line: AskResult, run: Run, samples: Iterable[Sample]) -> AskResult:
    by_hash = {sample.sha256: sample for sample in samples}
    members = {(s.parent.sha256, s.path): s for s in by_hash.values() if s.parent}
    excerpts = {}
    for evidence in line.cited:
        where, sample = evidence.where, by_hash.get(evidence.sample)
        if sample and where.member:
            sample = members.get((sample.sha256, f"{sample.path}!{where.member}"))
        if sample and where.offset is not None and where.packet is None:
            length = min(where.length or USUAL_BYTES, MOST_BYTES)
            with suppress(UnavailableError):
                blob = await run.dispatcher.blob(sample)
                excerpts[evidence.id] = excerpt(blob, where.offset, length)
    return line.model_copy(update={"excerpts": excerpts})

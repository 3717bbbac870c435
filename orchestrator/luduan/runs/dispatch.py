"""Gets each action's result from the cheapest place that has it: the run, the index, a sandbox."""

import asyncio
from collections.abc import Mapping, Sequence

from luduan.case.events import Dispatch, Finished
from luduan.case.records import Source
from luduan.executors import Caller, Executor, Joined
from luduan.index.assets import Assets
from luduan.index.nomatch import Miss, NoMatchIndex, Remainder
from luduan.runs.journal import EarlierResults
from luduan.runs.samples import Sample
from luduan.settings import Settings
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage, Execution, Request, Result
from luduan_tools.contract.findings import Finding
from luduan_workers.blobs import Blob, UnavailableError
from luduan_workers.sandbox.intake import Reply

_NOTHING_FOUND = Result(execution=Execution.COMPLETED, coverage=Coverage.FULL)

Keyed = tuple[str, Finished]


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        executor: Executor,
        index: NoMatchIndex,
        caller: Caller,
        assets: Assets,
        earlier: EarlierResults,
    ) -> None:
        self._executor, self._index, self._caller, self._assets = executor, index, caller, assets
        self._earlier, self._passwords, self._timeout = (
            earlier,
            settings.passwords,
            settings.timeout,
        )
        self.shared: dict[str, Result] | None = None  # set it to let cases share their results

    async def resolve(self, wave: Sequence[Dispatch], samples: Mapping[str, Sample]) -> list[Keyed]:
        """Each action's key and result, in the wave's order."""
        keys = [self._caller.key(dispatch.action) for dispatch in wave]
        events: dict[int, Finished] = {}
        live: dict[str, dict[int, tuple[Request, Remainder | None]]] = {}
        for position, (dispatch, key) in enumerate(zip(wave, keys, strict=True)):
            known = self._known(dispatch.action, key)
            if isinstance(known, Finished):
                events[position] = known
            else:
                request = self._request(
                    known.action if known else dispatch.action, dispatch.timeout
                )
                live.setdefault(dispatch.action.sample, {})[position] = request, known
        runs = [self._live(samples[sample], requests, events) for sample, requests in live.items()]
        if runs:
            await (runs[0] if len(runs) == 1 else asyncio.gather(*runs))
        if self.shared is not None:
            for position, event in events.items():
                self.shared[keys[position]] = event.result
        return [(key, events[position]) for position, key in enumerate(keys)]

    async def blob(self, sample: Sample) -> Blob:
        """A member that is known only from an earlier result is read from its parent again."""
        if sample.blob:
            return sample.blob
        parent = sample.parent
        assert parent and sample.origin
        if sample.sha256 not in parent.member_blobs:
            parent.reopening = parent.reopening or asyncio.Lock()
            async with parent.reopening:
                if not parent.member_blobs:
                    await self.execute(parent, [self._request(sample.origin, self._timeout)])
                    self._executor.release(parent.sha256)
        if blob := parent.member_blobs.get(sample.sha256):
            return blob
        raise UnavailableError("its container did not give it up again; check --password")

    async def execute(self, sample: Sample, requests: Sequence[Request]) -> list[Result]:
        """Run requests in a sandbox, whatever the index or journal holds."""
        return [reply.result for reply in await self._execute(sample, requests)]

    async def _execute(self, sample: Sample, requests: Sequence[Request]) -> list[Reply]:
        try:
            blobs = {sample.sha256: await self.blob(sample)}
        except UnavailableError as error:
            return [Reply(Result.unfinished(Execution.FAILED, str(error)))] * len(requests)
        blobs |= {a: self._assets.blobs[a] for request in requests if (a := request.action.asset)}
        replies = await self._executor.run(requests, blobs, sample.spool, self._caller)
        for reply in replies:
            sample.member_blobs |= reply.blobs
        return replies

    def _known(self, action: Action, key: str) -> Finished | Remainder | None:
        if self.shared and (result := self.shared.get(key)):
            return Finished(result=result, source=Source.SHARED)
        if result := self._earlier.get(key):
            return Finished(result=result, source=Source.JOURNAL)
        recalled = self._index.recall(action)
        if isinstance(recalled, Miss):
            return Finished(
                result=_NOTHING_FOUND,
                source=Source.INDEX,
                remembered_from=recalled.run,
                saved=recalled.seconds,
            )
        return recalled

    def _request(self, action: Action, timeout: float) -> Request:
        passwords = self._passwords if CATALOGUE[action.tool].takes_passwords else ()
        return Request(action=action, timeout=timeout, passwords=passwords)

    async def _live(
        self,
        sample: Sample,
        requests: Mapping[int, tuple[Request, Remainder | None]],
        events: dict[int, Finished],
    ) -> None:
        replies = await self._execute(sample, [request for request, _ in requests.values()])
        for (position, (_, search)), reply in zip(requests.items(), replies, strict=True):
            result = reply.result
            if search:
                self._index.remember(search, result)
                if search.new_terms is not None and len(result.findings) > 1:
                    # The order of hits must not depend on which terms the index spared.
                    findings = tuple(sorted(result.findings, key=_place))
                    result = result.model_copy(update={"findings": findings})
            source = Source.SHARED if isinstance(reply, Joined) else Source.LIVE
            events[position] = Finished(result=result, source=source)


def _place(hit: Finding) -> tuple[str, int, str, str, str, str]:
    where = hit.where
    names = (hit.kind, hit.value, where.encoding or "", where.symbol or "")
    return where.member or "", where.offset or 0, *names

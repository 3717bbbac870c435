"""Drives a case by hand, with results that the test makes up."""

from luduan.case.brief import Brief, Find
from luduan.case.events import Concluded, Dispatch, Finished, Proposed, Step
from luduan.case.machine import Case
from luduan.case.wants import Want
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis, Finding, Location

SAMPLE, OTHER = "a" * 64, "b" * 64


def action(tool, sample=SAMPLE, **params):
    return Action(tool=tool, sample=sample, params=params)


def finding(kind, value, basis=Basis.USED, offset=0, slot=None, **about):
    where = Location(offset=offset)
    return Finding(kind=kind, value=value, basis=basis, where=where, slot=slot, about=about)


def result(*findings, coverage=Coverage.FULL, seconds=0.0, **facts):
    return Result(
        execution=Execution.COMPLETED,
        coverage=coverage,
        causes=() if coverage is Coverage.FULL else ("a cause",),
        findings=findings,
        facts=facts,
        seconds=seconds,
    )


def find(kind, places=("emulate", "locate"), bases=(Basis.USED, Basis.STATED), **more):
    return Find(name=kind, wants=(Want(kinds=(kind,), bases=bases),), places=places, **more)


class Driven:
    def __init__(self, *requirements, samples=None, **brief):
        samples = samples or {SAMPLE: "pe", OTHER: "pe"}
        self.case = Case("c", Brief(requirements=requirements, **brief), samples)
        self.dispatched = []

    def wave(self, actions, answer):
        """Propose a wave, answer each action that gets through, and give the observations."""
        steps, pending = [], self.case.handle(Proposed(actions=tuple(actions)))
        while pending:
            instruction = pending.pop(0)
            if isinstance(instruction, Dispatch):
                self.dispatched.append(instruction.action)
                pending += self.case.handle(Finished(result=answer(instruction.action)))
            elif isinstance(instruction, Step):
                steps.append(instruction.observation)
        return steps

    def do(self, proposed, given=None):
        (observation,) = self.wave([proposed], lambda _: given or result())
        return observation

    def conclude(self):
        (stop,) = self.case.handle(Concluded())
        return stop

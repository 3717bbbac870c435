"""The gate: which proposed actions may run."""

from collections import Counter
from collections.abc import Iterator

from luduan.case.ledger import Ledger
from luduan.case.queries import is_grounded
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Result

Strategy = tuple[str, str, str]  # family of tool, sample, form of scope


def strategy_of(action: Action) -> Strategy:
    """A new query is not a new strategy, and nor is another range or section."""
    return CATALOGUE[action.tool].family, action.sample, action.scope.partition(":")[0]


class Gate:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.tried: set[Strategy] = set()
        self.proposals: Counter[str] = Counter()
        self.results: dict[str, Result] = {}  # of the actions that ran, by identity

    def objection(self, action: Action, switching: bool) -> str | None:
        if action.tool not in CATALOGUE:
            return f"there is no tool named {action.tool!r:.60}"
        if action.sample not in self._ledger.types:
            return "that sample is not part of this case"
        if switching and strategy_of(action) in self.tried:
            return "three actions in a row gained nothing, and this strategy has been tried"
        if switching and not is_grounded(action, self._ledger.grounds()):
            return "three actions in a row gained nothing, and this query is a guess"
        return None

    def untried(self) -> Iterator[tuple[str, str]]:
        """The tools, each with a sample, that could still meet an open requirement."""
        families = {(family, sample) for family, sample, _ in self.tried}
        open_ = (inquiry for inquiry in self._ledger.inquiries if not inquiry.met)
        for name in dict.fromkeys(tool for i in open_ for tool in i.requirement.places):
            tool = CATALOGUE[name]
            for sample, kind in self._ledger.types.items():
                readable = kind is None or tool.can_read(kind)
                if readable and (tool.family, sample) not in families:
                    yield name, sample

"""The budget of a case: actions, renewals, time, and the run of actions that gained nothing."""

from collections import deque

from luduan.case.brief import Brief
from luduan.case.records import Gain, StopReason

SOFT_LIMIT = 12
RENEWAL = 6
HARD_LIMIT = 30
ZEROS_BEFORE_SWITCH = 3


class Budget:
    def __init__(self, brief: Brief) -> None:
        self.hard = brief.max_actions or HARD_LIMIT
        self.allowed = brief.max_actions or SOFT_LIMIT
        self.timeout = brief.timeout
        self.used = 0
        self.seconds = 0.0
        self.zeros = 0
        self._recent: deque[bool] = deque(maxlen=RENEWAL)

    @property
    def left(self) -> int:
        return self.allowed - self.used

    @property
    def time_left(self) -> float:
        return self.timeout - self.seconds

    @property
    def must_switch(self) -> bool:
        return self.zeros >= ZEROS_BEFORE_SWITCH

    def charge(self, gain: Gain, seconds: float) -> None:
        self.used += 1
        self.seconds += seconds
        self._recent.append(gain is not Gain.ZERO)
        self.zeros = self.zeros + 1 if gain is Gain.ZERO else 0

    def renew(self) -> bool:
        """Extend a spent budget, if it is below the hard limit and has gained lately."""
        if self.left or self.allowed >= self.hard or not any(self._recent):
            return False
        self.allowed += RENEWAL
        return True

    def spent(self) -> StopReason | None:
        if self.left > 0:
            return None
        return StopReason.HARD if self.allowed >= self.hard else StopReason.BUDGET

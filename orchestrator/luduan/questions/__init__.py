"""Turns a question, or an exact kind, into a requirement. The vocabulary is data."""

from luduan.questions.targets import Exhibit
from luduan.questions.understanding import Understanding, exact, understand

__all__ = ["Exhibit", "Understanding", "exact", "understand"]

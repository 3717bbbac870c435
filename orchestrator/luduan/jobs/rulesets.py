"""A run's YARA rules, as the checks that its briefs call for."""

from luduan.case.brief import Check
from luduan.inputs.files import as_text
from luduan.inputs.rules import RuleSet
from luduan.jobs.examine import Examined, Examiner, brief_of
from luduan.runs.run import Run
from luduan.runs.samples import Sample


class RuleChecks:
    """Rules that use a file's name run once a path, in a case of their own."""

    def __init__(self, run: Run, rules: RuleSet, scope: str = "file") -> None:
        self._rules, self._settings = rules, run.settings
        self.by_path = rules.uses_names
        self._check = Check(
            tool="yara",
            params={} if scope == "file" else {"scope": scope},
            asset=run.assets.add(rules.content),
            query=", ".join(as_text(path.name) for path in run.settings.rules) or "starter rules",
        )

    @property
    def by_content(self) -> dict[str, tuple[Check, ...]]:
        return {} if self.by_path else {"rules": (self._check,)}

    async def add_by_path(self, examiner: Examiner, sample: Sample, examined: Examined) -> Examined:
        if not self.by_path:
            return examined
        params = self._check.params | {"externals": self._rules.externals(sample.path)}
        brief = brief_of(
            self._settings, {"rules": (self._check.model_copy(update={"params": params}),)}
        )
        return examined + await examiner.examine(sample, brief, f"as {sample.path}")

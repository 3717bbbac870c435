"""JSON Schemas of the run folder. `python -m luduan.report.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from luduan.runs.folder import JOURNAL, RECORDS, SUMMARY
from luduan.runs.journal import Entry
from luduan.runs.results import RESULT_MODELS
from luduan.runs.summary import Summary


class _Sparse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Whole(_Sparse):
    """Outside the journal, a field is written even when it has its default."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True


def schemas() -> dict[str, str]:
    """The text of each schema, by file name. One of a `.jsonl` file describes a line."""
    models: dict[str, Any] = {SUMMARY: Summary, JOURNAL: Entry}
    models |= {name: model for model, name in RECORDS.items()}
    for model in RESULT_MODELS.values():
        models[f"results-{model.__name__.removesuffix('Result').lower()}"] = model
    texts = {}
    for name, model in models.items():
        generator = _Sparse if name == JOURNAL else _Whole
        schema = TypeAdapter(model).json_schema(mode="serialization", schema_generator=generator)
        text = json.dumps({"$schema": generator.schema_dialect, **schema}, indent=1)
        texts[f"{Path(name).stem}.schema.json"] = f"{text}\n"
    return texts


if __name__ == "__main__":
    for file, content in schemas().items():
        Path(sys.argv[1], file).write_text(content, encoding="utf-8")

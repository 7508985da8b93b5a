"""A tokenizer's YAML file."""

from pathlib import Path

from pydantic import ValidationError, field_validator

from lmlab.configs.load import explain, read_yaml
from lmlab.configs.schema import Section

from .spec import SAMPLE_BYTES, TokenizerError


class SpecFile(Section):
    kind: str = "bpe"
    size: str | None = None
    options: list[str] = []  # noqa: RUF012 - pydantic copies it
    pattern: str | None = None
    special_tokens: list[str] = []  # noqa: RUF012
    sample_bytes: float = SAMPLE_BYTES
    file: str | None = None  # of tiktoken ranks, which are loaded and not trained

    @field_validator("options", "special_tokens", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value or []


def spec_file(name: str | Path) -> SpecFile | None:
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml") or not path.is_file():
        return None
    tree = read_yaml(path)
    if isinstance(tree, dict) and "pattern" in tree:
        tree["pattern"] = tree["pattern"] or "none"  # as `pattern: null`
    try:
        return SpecFile.model_validate(tree)
    except ValidationError as error:
        keys = ", ".join(SpecFile.model_fields)
        raise TokenizerError(f"{path}: {' '.join(explain(error))} The keys are {keys}.") from error

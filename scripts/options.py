"""Options that several commands share."""

from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from lmlab.configs.parsing import assignments
from lmlab.tokenizer.spec import COMPARED_KINDS, KINDS

Json = Annotated[bool, Parameter(name="--json", help="Print the result as one JSON value.")]
Out = Annotated[Path | None, Parameter(help="The run folder. Default: runs/NAME.")]
Push = Annotated[bool, Parameter(negative="--no-push", help="Push to the local hub.")]
Model = Annotated[str, Parameter(help="A run folder, a model folder, a local hub id or a Hugging Face id.")]
COMPARED = ",".join(COMPARED_KINDS)
Tokenizers = Annotated[str, Parameter(help="Tokenizers, with commas between them.", show_default=True)]
TokenizerName = Annotated[
    str | None,
    Parameter(help=f"{', '.join(KINDS)}, as in bpe:8192+phrases+case; or a file, a folder or a hub id. Default: bpe."),
]
By = Annotated[str | None, Parameter(help="A field, file or folder. Each of its values is scored by itself too.")]
Workers = Annotated[int | None, Parameter(help="How many runs to train at a time. Default: one for each core.")]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], Parameter(help="Where a GPT-2 runs. Default: the best one.")]
Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]
FreeText = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Text")
@dataclass(frozen=True)
class Reading:
    corpus: str | None = None
    """A file, a folder, hf:NAME, hf:NAME:CONFIG or sotu (the default)."""
    _: KW_ONLY
    documents: Literal["file", "line", "paragraph"] | None = None
    """What one document is. Default: a file, a row of a table, or a line of a list."""
    text_field: tuple[str, ...] = ()
    """The field that holds the text, or a path such as post.body. May be repeated."""
    files: tuple[str, ...] = ()
    """In a folder, read only the files that match, as in --files '*.md'. May be repeated."""
    no_ignore: bool = False
    """In a folder, also read what .gitignore lists."""
    held_out: float | None = None
    """The share of the text for each of validation and test. Default: 0.05."""
    group_by: str | None = None
    """Keep documents with the same value of this field on one side of the split, such as an author's.
    Plain text has file and folder. To score each language or source by itself, use --by."""
    encoding: str | None = None
    """Of files with no byte-order mark. Default: UTF-8."""
    limit: int | None = None
    """Read only this many documents."""
    no_split: bool = False
    """Train on all of the text, and hold none out."""

    def options(self) -> dict[str, Any]:
        given = {
            name: ",".join(value) or None if isinstance(value, tuple) else value for name, value in asdict(self).items()
        }
        del given["corpus"]
        for name in ("split", "ignore"):
            given[name] = False if given.pop(f"no_{name}") else None
        return given


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Configuring:
    config: str = "default"
    """A preset, such as tiny, default, char-small or gpu, or a YAML file."""
    set: tuple[str, ...] = ()
    """Change one setting, as in --set train.lr=0.01. May be repeated."""
    reference: str | None = None
    """The tokenizer that counts the text for reference perplexity. Default: bpe:8192."""
    stride: int | None = None
    """How far scoring windows slide. Default: half the context."""

    def options(self) -> dict[str, Any]:
        values = {key: None if value == "null" else value for key, value in assignments(self.set).items()}
        return {"config": self.config, "set": values, "reference": self.reference, "stride": self.stride}


@Parameter(name="*", group="Training")
@dataclass(frozen=True, kw_only=True)
class Budgeting:
    steps: int | None = None
    """The budget in steps."""
    minutes: float | None = None
    """The budget in minutes of training. By default, pretrain fits in 5 minutes in all, and compare in 10."""
    flops: float | None = None
    """The budget in FLOPs, as in 2e13, which is the same on every machine."""
    seed: int | None = None
    """Of the starting weights and the order of the text. It never changes the split."""
    context_bytes: int | None = None
    """Set the context by bytes of text, not by tokens."""
    prompt: str | None = None
    """What samples continue. Default: the opening of a validation document."""
    device: Device | None = None

    def options(self) -> dict[str, Any]:
        return asdict(self)

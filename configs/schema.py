"""Every setting, with its default. A preset or a config file gives only what differs."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Smoothing = Literal["none", "add-k", "backoff", "interpolate", "kneser-ney"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Share = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class CorpusSettings(Section):
    source: str = "sotu"
    documents: Literal["auto", "file", "line", "paragraph"] = "auto"  # auto: a line in a list, else a file or a row
    text_field: str | None = None  # a name or a path such as post.body, or several with commas between them
    files: str | None = None  # in a folder, read only the files that match one of these patterns
    ignore: bool = True  # honour a folder's .gitignore and .ignore files
    group_by: str | None = None
    by: str | None = None  # a field, file or folder: each of its values is a part, which is scored by itself too
    stratify_by: str | None = None  # the same kind of name: each of its values gives its share of the held-out text
    encoding: str = "utf-8"
    trim_gutenberg: bool = True  # leave out the header and licence of a Project Gutenberg book
    limit: PositiveInt | None = None  # read only this many documents of each part
    split: bool = True
    validation: bool = True  # false: take none from train, and keep the last step
    held_out: Annotated[float, Field(gt=0, le=0.3)] = 0.05  # the share of each of validation and test
    rules: Annotated[int, Field(ge=1, le=2)] = 2  # 1: read and split as lmlab 0.2 did, for the runs that it made


class ModelSettings(Section):
    # Here and under `train`, what is unset follows from the budget, the text and the tokenizer.
    layers: PositiveInt | None = None
    heads: PositiveInt | None = None
    width: PositiveInt | None = None
    context_tokens: Annotated[int, Field(ge=2)] | None = None
    context_bytes: PositiveInt | None = None  # sets context_tokens from the tokenizer's bytes per token
    vocabulary: Annotated[int, Field(ge=257, le=1_000_000)] | None = None  # of a tokenizer whose name has no size
    activation: Literal["gelu", "relu", "relu2"] = "gelu"
    file: str | None = None  # the config.json of any causal LM, in place of GPT-2
    # lmlab fills these in, for a model that is given, edited, or of another kind than GPT-2.
    fingerprint: str | None = None
    embedding_parameters: PositiveInt | None = None
    other_parameters: PositiveInt | None = None

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width and self.heads and self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width of {self.width}; change one of them")
        return self


class TrainSettings(Section):
    # The budget is the first of steps, minutes and flops that is set. With none, a run fits in five minutes.
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    flops: PositiveFloat | None = None
    max_epochs: PositiveFloat | None = None  # caps a budget that is in neither steps nor minutes
    softmax_tokens: NonNegativeInt | None = None  # that a step looks at; 0: all, with embeddings under plain AdamW
    batch_rows: PositiveInt | None = None  # per step, over all devices and accumulation
    accumulation: PositiveInt = 1
    optimizer: Literal["muon", "adamw"] = "muon"
    lr: PositiveFloat | None = None  # of the block matrices
    embedding_lr: PositiveFloat | None = None  # of embeddings, gains and biases
    weight_decay: NonNegativeFloat | None = None
    embedding_weight_decay: NonNegativeFloat | None = None
    dropout: Share | None = None
    packing: Literal["pack", "pad"] = "pack"
    precision: Literal["auto", "bf16", "float32"] = "auto"
    device: Device = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    # The most validation checks at even intervals, beside those at snapshots. 0 makes a brief run, which is only
    # scored: it has no snapshot but the last, no baselines and no analysis.
    checks: NonNegativeInt | None = None
    init_from: str | None = None
    steps_before: NonNegativeInt | None = None  # that the model to be continued has had on this same text
    pairs: str | None = None
    answers_only: bool = True  # in a corpus of conversations or pairs, the loss is on the answers
    tuned: bool = True  # false: always go through the model's own forward pass, which is slower
    report_to: Literal["none", "tensorboard", "trackio", "wandb"] = "none"


class ScoreSettings(Section):
    reference: str = "bpe:8192"
    stride: PositiveInt | None = None  # unset: half the context
    split: Literal["test", "validation"] = "test"  # a search leaves the test split unread


class SampleSettings(Section):
    prompt: str | None = None  # unset: the opening of a validation document
    characters: PositiveInt = 400


class NgramSettings(Section):
    order: Annotated[int, Field(ge=1, le=64)] | None = None  # unset: the best on validation
    smoothing: Smoothing = "kneser-ney"
    k: PositiveFloat = 1.0  # added to every count by add-k
    weight: Annotated[float, Field(gt=0, lt=1)] = 0.7  # of each longer context under interpolate


class CompareSettings(Section):
    match: Literal["flops", "text", "steps", "time"] = "flops"
    flops_share: PositiveFloat = 0.5  # of the train.flops of a preset or a file, for each model at the main budget


class Settings(Section):
    preset: str = "default"
    corpus: CorpusSettings = CorpusSettings()
    tokenizer: str = "bpe"
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    score: ScoreSettings = ScoreSettings()
    sample: SampleSettings = SampleSettings()
    ngram: NgramSettings = NgramSettings()
    compare: CompareSettings = CompareSettings()

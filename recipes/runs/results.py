"""What a run and a comparison find, as result.json holds it."""

from dataclasses import field
from typing import Literal

from lmlab.configs.record import Note, Record
from lmlab.tokenizer.stats import Stats

from ..corpus.leaks import Overlap
from ..corpus.summary import CorpusSummary
from ..sampling.evidence import Evidence
from ..sampling.inspection import Check
from ..scoring.pool import Score
from ..scoring.ranking import Gap, Lead, Rank, RankedScore
from ..scoring.surprise import Surprise
from ..scoring.trends import Pair

FORMAT = 2
EDITED = Note(
    code="edited", text="This model was trained with edited code. It gives its scores only with the same edit."
)


class Reference(Record):
    name: str
    fingerprint: str


class Waste(Record):
    padding: float  # the share of each batch
    truncated: float  # the share of the training tokens


class DocumentScore(Record):
    id: str
    bits_per_byte: float


class Extremes(Record):
    count: int
    best: list[DocumentScore]
    worst: list[DocumentScore]


class BaselineDetails(Record):
    order: int
    validation_bits_per_byte: dict[str, float | None]


class Cost(Record):
    """What a model had. A count model has an order, and a GPT-2 what follows that."""

    train_seconds: float
    text_bytes: int
    flops: int | None
    order: int | None = None
    steps: int | None = None
    kept_step: int | None = None
    epochs: float | None = None
    embedding_parameters: int | None = None
    other_parameters: int | None = None
    context_tokens: int | None = None
    context_bytes: int | None = None


class Fit(Cost):
    """What is known of a model before it meets the test split."""

    checks: list[Check]
    validation_nll: float | None
    notes: list[Note] = field(default_factory=list)
    architecture: str | None = None  # of a network
    hardware: str | None = None
    tokens_seen: int | None = None
    waste: Waste | None = None
    order_chosen: bool | None = None  # on validation
    smoothing: str | None = None
    rows: int | None = None  # that were counted
    ngrams: list[int] | None = None  # of each length


class Evaluation(Record):
    """What a run shares with its row of a comparison."""

    model: str
    tokenizer: str
    tokenizer_stats: Stats
    stride: int | None
    continuation: Score | None
    hub_id: str | None
    baselines: dict[str, Score | None] | None = None
    baseline_details: BaselineDetails | None = None


class Result(Record):
    """It stands for its folder wherever a path is taken."""

    format: int = FORMAT
    name: str = ""  # a shared model's result has no name, command or folder
    command: str = ""
    folder: str = ""
    corpus: CorpusSummary
    leaks: dict[str, Overlap] | None
    reference: Reference | None
    versions: dict[str, str]

    def __fspath__(self) -> str:
        return self.folder

    def __repr__(self) -> str:
        from ..report.notebook import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from ..report.notebook import result_html

        return result_html(self)


class RunResult(Result, Evaluation, Fit):
    test: Score | None
    validation: Score | None = None  # in its place, in a search
    lead: Lead | None = None  # over the count baseline
    documents: Extremes | None = None
    surprise: Surprise | None = None
    held_out_evidence: Evidence | None = None
    learned_before: list[str] = field(default_factory=list)  # the fingerprints of a base model's corpora
    snapshot_step: int | None = None

    @property
    def is_edited(self) -> bool:
        return any(note.code == EDITED.code for note in self.notes)

    @property
    def has_answers(self) -> bool:
        """Whether it was trained and scored on answers alone."""
        return any(note.code == "answers" for note in self.notes)


Fault = Literal["starved", "diverged"]


class AtBudget(Record):
    """A row's model at one of the budgets."""

    flops: int | None
    test: Score | None
    steps: int | None
    epochs: float | None
    runs: list[str]
    fault: Fault | None  # which keeps it from being ranked
    gap: Gap | None = None  # to the row that is best at the largest budget


class Row(Evaluation, Cost, Rank):
    test: Score  # at the mean NLL of its seeds
    swept: dict[str, object]
    runs: list[str]  # their folders within the comparison's, one for each seed
    seed_perplexities: list[float | None]
    count_model_wins: bool | None = None
    budgets: list[AtBudget] = field(default_factory=list)  # the least first; the rest of the row is the last one's
    parts: dict[str, RankedScore] | None = None


class Comparison(Result):
    verdict: list[str]
    rows: list[Row]
    units: int  # of the test split: documents, or groups of them
    grouped: bool
    seeds: int
    match: str
    budget: float | None  # the largest, in the unit of `match`
    notes: list[Note]
    hardware: str | None
    budgets: list[float] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)  # of ranked rows, in the order of their ranks
    seed_luck: float | None = None  # the standard deviation of the best model's bits from seed to seed, as a share
    diverged: list[str] = field(default_factory=list)  # tokenizers that have no row
    by: str | None = None
    next_command: str | None = None  # adds a larger budget


class Trial(Record):
    tokenizer: str
    family: str  # its kind and options
    vocabulary: int
    flops: float
    bits_per_byte: float | None  # on validation; None for a run that was starved or diverged
    run: str | None


class Search(Result):
    verdict: list[str]
    best: str
    default: str
    budget: float  # in FLOPs, of each finalist
    trials: list[Trial]
    test: dict[str, Score]  # of the best and the default
    gap: Gap | None  # of the default to the best, on the test split
    pretrain_command: str
    notes: list[Note]
    hardware: str | None

"""Write a run's model folder, which is made to be shared: it holds figures, and no text, name or path of the user's."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from lmlab.configs.load import changed
from lmlab.configs.schema import Settings
from lmlab.tokenizer.spec import is_kind

from ..base.storage import atomic, write_json, write_text
from ..corpus.tokenized import TokenizedCorpus
from ..hub.names import is_repo_id
from ..report.pages import model_card
from ..runs.folder import Run, stored_settings, write_settings
from ..runs.origins import record_origin
from ..runs.results import Cost, RunResult
from ..runs.spec import Fitted
from ..scoring.score import Scored

WITHHELD = "(not shared)"

# Named one by one, so that whatever a result gains stays private until it is added here.
_FIGURES = (
    *Cost.__annotations__,
    *("model", "smoothing", "validation_nll", "tokens_seen", "waste", "hardware", "versions", "stride", "test"),
    *("continuation", "baselines", "baseline_details", "learned_before", "lead", "architecture"),
)
_OF_THE_CORPUS = ("fingerprint", "cache_name", "rules", "already_split", "splits", "copies", "section_length")
_OF_A_CHECK = ("step", "seconds", "flops", "bytes", "loss", "validation_nll", "validation_bits_per_byte")


def save(run: Run, data: TokenizedCorpus, fitted: Fitted, result: RunResult, scored: Scored | None) -> None:
    settings = stored_settings(run.folder / "config.yaml")
    if scored and scored.pooled().nll is not None:
        write_json(run.folder / "documents.json", asdict(scored), indent=None)
    with atomic(run.model) as draft:
        fitted.save(draft)
        for step, folder in [(None, draft), *fitted.snapshots.items()]:
            if data.reference:
                data.reference.save(folder / "reference")
            describe(folder, result.but(snapshot_step=step), settings)
    record_origin(run.folder, settings, data.corpus.fingerprint, [data.corpus.memory_file(), *data.base_memories])


def describe(folder: Path, result: RunResult, settings: Settings) -> None:
    """Write a model's card, figures and settings."""
    settings = _public_settings(settings)
    corpus_name = settings.corpus.source.removeprefix("hf:").replace(WITHHELD, "private-text")
    public = _picked(result, _FIGURES) | {
        "tokenizer": settings.train.init_from or settings.tokenizer,
        "tokenizer_stats": result.tokenizer_stats.but(changes=None),  # they quote the text
        "corpus": {"name": corpus_name} | _picked(result.corpus, _OF_THE_CORPUS),
        "leaks": {split: overlap.but(worst=[]) for split, overlap in (result.leaks or {}).items()},
        "reference": result.reference and result.reference.but(name=settings.score.reference),
        "checks": [_picked(check, _OF_A_CHECK) for check in result.checks],
        "hub_id": None,
        "notes": [note for note in result.notes if note.code in ("edited", "answers")],
    }
    if result.snapshot_step is not None:  # only the kept model was scored
        public |= {"snapshot_step": result.snapshot_step, "test": None}
    shared = RunResult.of(public)
    write_settings(folder / "config.yaml", settings)
    write_json(folder / "result.json", shared)
    write_text(folder / "README.md", model_card(shared))


def _picked(values: Mapping[str, object], keys: Iterable[str]) -> dict[str, object]:
    return {key: values[key] for key in keys}


def _public_settings(settings: Settings) -> Settings:
    source, pairs = settings.corpus.source, settings.train.pairs
    is_published = source == "sotu" or (source.startswith("hf:") and _is_hub_id(source.split(":")[1]))
    names = {"tokenizer": settings.tokenizer, "score.reference": settings.score.reference}
    names |= {"train.init_from": settings.train.init_from} if settings.train.init_from else {}
    return changed(
        settings,
        {key: name if is_kind(name) or _is_hub_id(name) else WITHHELD for key, name in names.items()}
        | {"corpus.source": source if is_published and not pairs else WITHHELD}
        | {
            "corpus.files": None,
            "sample.prompt": None,
            "model.file": settings.model.file and WITHHELD,
            "train.pairs": pairs and WITHHELD,
        },
    )


def _is_hub_id(name: str) -> bool:
    """Of a model or dataset on the Hugging Face hub, as against a path, or a name on the local hub."""
    return is_repo_id(name) and not Path(name).parent.exists() and not name.startswith(("runs/", "lab/"))

"""What a model's folder says of its run: figures, and no text, name or path of the user's."""

from pathlib import Path
from typing import Any

from ..configs.load import changed
from ..configs.schema import Settings
from ..tokenizer.spec import parse_spec
from .hub.names import is_repo_id
from .report.pages import model_card
from .runs import FORMAT, Result, write_settings
from .storage import write_json, write_text

WITHHELD = "(not shared)"

# Named one by one, so that whatever a result gains stays private until it is added here.
_FIGURES = (
    *("model", "order", "smoothing", "steps", "kept_step", "validation_nll", "train_seconds", "tokens_seen", "flops"),
    *("text_bytes", "epochs", "embedding_parameters", "other_parameters", "context_tokens", "context_bytes", "waste"),
    *("hardware", "versions", "stride", "test", "continuation", "baselines", "baseline_details", "tokenizer_stats"),
    *("learned_before", "lead"),
)
_OF_THE_CORPUS = ("fingerprint", "cache_name", "already_split", "splits", "copies")
_OF_A_CHECK = ("step", "seconds", "flops", "bytes", "loss", "validation_nll", "validation_bits_per_byte")


def describe(folder: Path, result: Result, settings: Settings, step: int | None = None) -> None:
    """Write a model's card, figures and settings. `step` is given for a snapshot, which was not scored on test."""
    settings = _public_settings(settings)
    corpus_name = settings.corpus.source.removeprefix("hf:").replace(WITHHELD, "private-text")
    public = _picked(result, _FIGURES) | {
        "format": FORMAT,
        "tokenizer": settings.train.init_from or settings.tokenizer,
        "corpus": {"name": corpus_name} | _picked(result["corpus"], _OF_THE_CORPUS),
        "leaks": {split: {"share": found["share"]} for split, found in (result["leaks"] or {}).items()},
        "reference": result["reference"] and result["reference"] | {"name": settings.score.reference},
        "checks": [_picked(check, _OF_A_CHECK) for check in result["checks"]],
    }
    write_settings(folder / "config.yaml", settings)
    write_json(folder / "result.json", public | ({} if step is None else {"snapshot_step": step, "test": None}))
    write_text(folder / "README.md", model_card(public, step))


def _picked(values: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}


def _public_settings(settings: Settings) -> Settings:
    source, pairs = settings.corpus.source, settings.train.pairs
    is_published = source == "sotu" or (source.startswith("hf:") and _is_hub_id(source.split(":")[1]))
    return changed(
        settings,
        {
            "corpus.source": source if is_published and not pairs else WITHHELD,
            "corpus.files": None,
            "sample.prompt": None,
            "train.pairs": pairs and WITHHELD,
            "train.init_from": settings.train.init_from and _public_name(settings.train.init_from),
            "tokenizer": _public_name(settings.tokenizer),
            "score.reference": _public_name(settings.score.reference),
        },
    )


def _public_name(name: str) -> str:
    return name if parse_spec(name) or _is_hub_id(name) else WITHHELD


def _is_hub_id(name: str) -> bool:
    """Of a model or dataset on the Hugging Face hub, as against a path, or a name on the local hub."""
    return is_repo_id(name) and not Path(name).parent.exists() and not name.startswith(("runs/", "lab/"))

"""The recipe for a count model: corpus -> tokenizer -> n-grams -> scores."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from ..configs.errors import UserError
from ..configs.load import changed
from ..configs.schema import NgramSettings, Settings
from ..tokenizer.spec import parse_spec
from ..tokenizer.train import train_tokenizer
from .assess import assess, evidence, real_evidence
from .corpus.documents import Document, in_units
from .corpus.material import Material
from .corpus.text import canonical
from .corpus.tokens import Stream
from .deliver import deliver
from .intake import (
    CorpusArgument,
    as_begun,
    corpus_label,
    fingerprints,
    load_material,
    read_arguments,
    refuse_options,
    refuse_sections,
)
from .load import require_whole
from .migration import default_folder
from .ngram.arpa import KENLM_ORDERS, write_arpa
from .ngram.files import load_ngram, save_ngram
from .ngram.fit import chooses_order, fit, smoothing_notes
from .ngram.model import NgramModel, Training
from .progress import listener
from .runs import NGRAM_SECTIONS, Result, Run, command_line, identity, open_run, run_name
from .sampling.inspection import Inspection
from .scoring.quick import QuickCheck


def count(
    corpus: CorpusArgument = None,
    *,
    config: str | Path = "default",
    out: str | Path | None = None,
    arpa: str | Path | None = None,
    **options: Any,
) -> Result:
    """Make a count model, or report the run that has these settings. Returns its result.json.

    `options` are the command's: `order=3`, `smoothing="add-k"`, `tokenizer="lower-word"` and so on.
    """
    settings, texts = read_arguments(corpus, config, options, out)
    refuse_sections(options, "ngram", NGRAM_SECTIONS)
    refuse_options(options, "a count model scores whole documents", "stride")
    if settings.ngram.smoothing != "add-k":
        refuse_options(options, "only --smoothing add-k uses it", "k")
    if arpa and settings.ngram.smoothing != "kneser-ney":
        raise UserError("Only a Kneser-Ney model can be written as ARPA. Leave out --smoothing or --arpa.")
    if arpa and Path(arpa).exists():
        raise UserError(f"{arpa} exists. Choose another name, or delete it.")
    if arpa and settings.ngram.order not in (None, *KENLM_ORDERS):
        raise UserError("KenLM reads ARPA files of order 2 to 6. Choose such an --order, or leave out --arpa.")
    material = load_material(settings, texts)
    if arpa and settings.ngram.order is None:
        validation = QuickCheck.of(material, "validation").sequences
        best = fit(Training(material.tokenizer, material.stream, []), settings.ngram, validation).order
        if best not in KENLM_ORDERS:
            order = min(KENLM_ORDERS, key=lambda order: abs(order - best))
            listener().note(
                f"Order {best} is best on validation, but KenLM reads orders 2 to 6. This is order {order}."
            )
            settings = changed(settings, {"ngram.order": order})
    result = run_counting(settings, material, Path(out) if out else None)
    if arpa:
        with listener().task("Writing ARPA"):
            write_arpa(load_ngram(Path(result["folder"], "model")), Path(arpa))
    return result


def count_text(text: str, documents: str, tokenizer: str, settings: NgramSettings) -> NgramModel:
    """A model of all of a short text, with no split and no files: `count` under `--no-split`, for trying things."""
    parts = [
        part
        for part in in_units(Document("line" if documents == "line" else "text", canonical(text)), documents)
        if part.text.strip()
    ]
    spec = parse_spec(tokenizer)
    if not parts or not spec:
        raise UserError("Give some training text, and a kind of tokenizer.")
    trained = train_tokenizer(spec, (part.text for part in parts))
    stream = Stream.of(trained.encode_all(part.text for part in parts), trained.end_id)
    return fit(Training(trained, stream, [part.id for part in parts], open_vocabulary=False), settings)


def counting_name(settings: Settings, material: Material) -> str:
    return run_name(settings, NGRAM_SECTIONS, corpus_label(settings, material.corpus), settings.tokenizer, "ngram")


def run_counting(settings: Settings, material: Material, out: Path | None) -> Result:
    name = counting_name(settings, material)
    folder = out or default_folder(name)
    material = as_begun(material, settings, folder)
    known = fingerprints("ngram", material)
    with open_run(folder, identity(settings, NGRAM_SECTIONS, known), material.corpus.files) as run:
        if run.is_reused():
            require_whole(run.model)
        else:
            _count(run, name, settings, material)
        return (run.result or {}) | {"folder": str(run.folder)}


def _count(run: Run, name: str, settings: Settings, material: Material) -> None:
    corpus = material.corpus
    names = [document.id for document in corpus.documents("train")]
    training = Training(material.tokenizer, material.stream, names, open_vocabulary=settings.corpus.split)
    inspection = Inspection(material, settings.sample)
    started = time.perf_counter()
    with listener().task("Counting"):
        model = fit(training, settings.ngram, inspection.validation.sequences)
    seconds = time.perf_counter() - started
    resolved = changed(settings, {"ngram.order": model.order})
    run.begin(resolved, identity(resolved, NGRAM_SECTIONS, fingerprints("ngram", material)))

    result, scored = assess(model, material, settings)
    check: Result = {"step": None, **inspection.validate(model), **inspection.sample(model, seed=0)}
    check["evidence"] = evidence(check["samples"], material)
    result |= {
        "name": name,
        "model": "ngram",
        "tokenizer": settings.tokenizer,
        "order": model.order,
        "order_chosen": chooses_order(settings.ngram, corpus.has("validation")),
        "smoothing": settings.ngram.smoothing,
        "rows": material.stream.targets,
        "ngrams": [int((level.counts > 0).sum()) for level in model.levels],
        "validation_nll": check["validation_nll"],
        "train_seconds": seconds,
        "flops": None,
        "text_bytes": corpus.bytes("train"),
        "checks": [check],
        "held_out_evidence": real_evidence(material, settings.sample.characters),
        "command": command_line("ngram", settings, (*NGRAM_SECTIONS, "tokenizer")),
        "hub_id": None,
    }
    result["notes"] += smoothing_notes(model)
    deliver(run, result, scored, material, partial(save_ngram, model))

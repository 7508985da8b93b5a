"""The recipe for a count model: text -> tokenizer -> n-grams -> scores -> report."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from lmlab.configs.errors import UserError

from .intake import Arguments, CorpusArgument, load_data
from .load import TokenizerArgument
from .ngram.arpa import KENLM_ORDERS, write_arpa
from .ngram.files import load_ngram, save_ngram
from .ngram.fit import chooses_order, fit, smoothing_notes
from .ngram.model import Training
from .progress import listener
from .runs.folder import Run
from .runs.results import Fit, RunResult
from .runs.spec import Fitted, ModelKind, RunSpec
from .sampling.inspection import Inspection
from .scoring.quick import order_sample
from .stages.lifecycle import run_spec


def count(
    corpus: CorpusArgument = None,
    *,
    tokenizer: TokenizerArgument | None = None,
    order: int | None = None,
    smoothing: str | None = None,
    k: float | None = None,
    arpa: str | Path | None = None,
    prompt: str | None = None,
    reference: TokenizerArgument | None = None,
    stride: int | None = None,
    config: str | Path = "default",
    preset: str | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    documents: str | None = None,
    text_field: str | Sequence[str] | None = None,
    files: str | Sequence[str] | None = None,
    ignore: bool | None = None,
    group_by: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    held_out: float | None = None,
    split: bool | None = None,
) -> RunResult:
    """Make a count model (an n-gram model), and score it. The options are those of `lmlab ngram`.

    Args:
        order: The n of the n-grams. Default: the best on validation.
        smoothing: "none", "add-k" (with `k`), "backoff", "interpolate" or "kneser-ney".
        arpa: Also write the model to this file, for KenLM.
    """
    given = Arguments(locals())
    settings = given.settings(COUNTS.command, COUNTS.sections)
    given.refuse("a count model scores whole documents", "stride")
    if settings.ngram.smoothing != "add-k":
        given.refuse("only --smoothing add-k uses it", "k")
    if arpa and (settings.ngram.smoothing != "kneser-ney" or settings.ngram.order not in (None, *KENLM_ORDERS)):
        raise UserError("KenLM reads a Kneser-Ney model of order 2 to 6. Choose such a one, or leave out --arpa.")
    if arpa and Path(arpa).expanduser().exists():
        raise UserError(f"{arpa} exists. Choose another name, or delete it.")

    spec = RunSpec(COUNTS, settings, load_data(settings, given.texts))
    result = run_spec(_for_kenlm(spec) if arpa and not settings.ngram.order else spec, out, push=False)
    if arpa:
        with listener().task("Writing ARPA"):
            write_arpa(load_ngram(Path(result, "model")), Path(arpa).expanduser())
    return result


def _for_kenlm(spec: RunSpec) -> RunSpec:
    validation = order_sample(spec.data)
    best = fit(Training(spec.data.tokenizer, spec.data.stream, []), spec.settings.ngram, validation).order
    if best in KENLM_ORDERS:
        return spec
    order = min(KENLM_ORDERS, key=lambda order: abs(order - best))
    listener().note(f"Order {best} is best on validation, but KenLM reads orders 2 to 6. This is order {order}.")
    return spec.but({"ngram.order": order})


def fit_counts(spec: RunSpec, run: Run) -> Fitted:
    settings, data = spec.settings, spec.data
    names = [document.id for document in data.corpus.documents("train")]
    training = Training(data.tokenizer, data.stream, names, open_vocabulary=settings.corpus.split)
    inspection, sample = Inspection(data, settings.sample), order_sample(data)
    started = time.perf_counter()
    with listener().task("Counting"):
        model = fit(training, settings.ngram, sample)
    seconds = time.perf_counter() - started
    resolved = spec.but({"ngram.order": model.order})
    run.begin(resolved.settings, resolved.identity)
    check = inspection.check(model, step=None, seed=0)
    found = Fit(
        train_seconds=seconds,
        text_bytes=data.corpus.bytes("train"),
        flops=None,
        checks=[check],
        validation_nll=check.validation_nll,
        order=model.order,
        order_chosen=chooses_order(settings.ngram, data.corpus.has("validation")),
        smoothing=settings.ngram.smoothing,
        rows=data.stream.targets,
        ngrams=[int((level.counts > 0).sum()) for level in model.levels],
        notes=smoothing_notes(model),
    )
    return Fitted(model, found, partial(save_ngram, model))


COUNTS = ModelKind("ngram", "count model", "ngram", ("ngram",), fit_counts, is_neural=False)

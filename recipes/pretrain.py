"""The main recipe: text -> tokenizer -> GPT-2 -> scores -> report -> hub."""

import contextlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed

from .corpus.tokenized import TokenizedCorpus
from .intake import Arguments, CorpusArgument, load_data
from .load import ModelArgument, TokenizerArgument, locate, weights_fingerprint
from .runs.folder import AnotherRun, Run, is_finished
from .runs.migration import run_folder, stopped_run
from .runs.results import EDITED, RunResult
from .runs.spec import Fitted, ModelKind, RunSpec
from .stages.lifecycle import run_spec
from .stages.starting import carried_on, own_text, with_edits, with_given_model
from .training.checkpoints import Checkpoints
from .training.ranks import rank, tell_ranks


def pretrain(
    corpus: CorpusArgument = None,
    *,
    tokenizer: TokenizerArgument | None = None,
    model: Any = None,
    init_from: ModelArgument | None = None,
    pairs: str | Path | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    flops: float | None = None,
    seed: int | None = None,
    context_bytes: int | None = None,
    prompt: str | None = None,
    device: str | None = None,
    push: bool = True,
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
) -> RunResult | None:
    """Train a tokenizer and a small GPT-2, and score them. The same call resumes a run, or reports a finished one.

    The options are those of `lmlab pretrain`, and `read_corpus` explains those for reading text.

    Args:
        tokenizer: A name such as "char" or "bpe:8192", a folder, a hub id, or a tokenizer object.
        model: In place of GPT-2, any causal LM of transformers: its config, the file of that, or an instance.
        init_from: A model to continue: on its own text, on `corpus`, or on a file of `pairs`.
        steps: The budget in steps, or give `minutes` or `flops`. Default: what fits in five minutes.
        config: A preset such as "tiny", or a YAML file.
        set: Any other settings, as in `{"train.lr": 0.01}`.
        out: The run folder. Default: runs/NAME.

    Returns:
        The run's result. Under a launcher, only the first rank has one.
    """
    given = Arguments(locals())
    settings = given.settings(GPT2.command, GPT2.sections)
    base = settings.train.init_from
    if settings.train.pairs and (corpus is not None or not base):
        raise UserError("--pairs takes the place of --corpus, and needs a model to continue: add --init-from MODEL.")
    if base:
        given.refuse(
            "a model that is continued keeps its own tokenizer and shape", "tokenizer", "context_bytes", "model"
        )
    if base and not settings.train.pairs and not given.names_text:
        settings = given.settings(GPT2.command, GPT2.sections, own_text(base))
    if model is not None:
        from .causal.given import config_file

        settings = changed(settings, {"model.file": config_file(model)})
    if base and settings.model.file:
        raise UserError("A run starts from init_from or from model.file. Give one of them.")
    settings = with_edits(settings)

    def read() -> TokenizedCorpus:
        data = load_data(settings, given.texts, is_bases_own=not given.names_text)
        return replace(data, answers_only=settings.train.answers_only and data.corpus.has_answers)

    def spec_for(data: TokenizedCorpus) -> RunSpec:
        return with_given_model(RunSpec(GPT2, settings, data, base and weights_fingerprint(base)), model)

    if rank():
        from .training.job import assist

        assist(read, lambda data: _starting_network(spec_for(data)))
        return None

    spec = spec_for(read())
    if not out and (stopped := stopped_run(spec.name)):  # an earlier release's, which goes on under its own defaults
        with contextlib.suppress(AnotherRun):
            return pretrain(**given.again(out=stopped))
    if is_finished(run_folder(out, spec.name)):
        tell_ranks(None)  # they have nothing to do
    return run_spec(spec, out, push)


def _starting_network(spec: RunSpec) -> Any:
    """None for a new GPT-2."""
    from .causal.model import load_to_continue

    train = spec.settings.train
    return load_to_continue(locate(train.init_from), train.device) if train.init_from else spec.network


def fit_network(spec: RunSpec, run: Run) -> Fitted:
    from .causal.given import loads_as_it_is  # these import torch, which a finished run can do without
    from .causal.model import architecture, load_causal
    from .training.job import Job

    job = Job.planned(carried_on(spec), spec.data, run.settings, _starting_network(spec))
    run.begin(job.plan.settings, replace(spec, settings=job.plan.settings).identity)

    checkpoints = Checkpoints(run.folder / "checkpoints")
    progress = job.train(checkpoints)

    # Reloaded from disk in float32, so that what is scored is what users get.
    kept = checkpoints.model(progress.kept)
    model = load_causal(kept, job.hardware.device, like=spec.network)
    fit = job.plan.outcome(progress, str(job.hardware)).but(architecture=architecture(model.network))
    if spec.settings.model.fingerprint and not (spec.network and loads_as_it_is(model.network, kept)):
        fit.notes.append(EDITED)
    return Fitted(
        model,
        fit,
        partial(shutil.copytree, kept),
        checkpoints.snapshots(progress),
        partial(checkpoints.prune, progress),
    )


GPT2 = ModelKind("gpt2", "GPT-2", "pretrain", ("model", "train"), fit_network, is_neural=True)

"""The main recipe: text -> tokenizer -> GPT-2 -> scores -> report -> hub."""

import contextlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lmlab.configs.errors import UserError

from .intake import Arguments, CorpusArgument, load_data
from .load import ModelArgument, TokenizerArgument, locate, weights_fingerprint
from .runs.folder import AnotherRun, Run, is_finished
from .runs.migration import run_folder, stopped_run
from .runs.results import RunResult
from .runs.spec import Fitted, ModelKind, RunSpec
from .stages.lifecycle import run_spec
from .training.checkpoints import Checkpoints
from .training.ranks import rank, tell_ranks


def pretrain(
    corpus: CorpusArgument = None,
    *,
    tokenizer: TokenizerArgument | None = None,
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
        init_from: A model to continue, on `corpus` or on a file of `pairs`.
        steps: The budget in steps, or give `minutes` or `flops`. Default: about four minutes.
        config: A preset such as "tiny", or a YAML file.
        set: Any other settings, as in `{"train.lr": 0.01}`.
        out: The run folder. Default: runs/NAME.

    Returns:
        The run's result. Under a launcher, only the first rank has one.
    """
    given = Arguments(locals())
    settings = given.settings(GPT2.command, GPT2.sections)
    if settings.train.pairs and (corpus is not None or not settings.train.init_from):
        raise UserError("--pairs takes the place of --corpus, and needs a model to continue: add --init-from MODEL.")
    if base := settings.train.init_from:
        given.refuse("a model that is continued keeps its own tokenizer and shape", "tokenizer", "context_bytes")
    if rank():
        from .training.job import assist

        assist(partial(load_data, settings, given.texts), base and locate(base), settings.train.device)
        return None

    spec = RunSpec(GPT2, settings, load_data(settings, given.texts), base and weights_fingerprint(base))
    if not out and (stopped := stopped_run(spec.name)):  # an earlier release's, which goes on under its own defaults
        with contextlib.suppress(AnotherRun):
            return pretrain(**given.again(out=stopped))
    if is_finished(run_folder(out, spec.name)):
        tell_ranks(None)  # they have nothing to do
    return run_spec(spec, out, push)


def fit_gpt2(spec: RunSpec, run: Run) -> Fitted:
    from .causal.model import load_causal  # these import torch, which a finished run can do without
    from .training.job import Job

    base = spec.settings.train.init_from
    job = Job.planned(spec.settings, spec.data, run.settings, locate(base) if base else None)
    run.begin(job.plan.settings, replace(spec, settings=job.plan.settings).identity)

    checkpoints = Checkpoints(run.folder / "checkpoints")
    progress = job.train(checkpoints)

    # Reloaded from disk in float32, so that what is scored is what users get.
    kept = checkpoints.model(progress.kept)
    model = load_causal(kept, job.hardware.device)
    fit = job.plan.outcome(progress, str(job.hardware))
    return Fitted(
        model,
        fit,
        partial(shutil.copytree, kept),
        checkpoints.snapshots(progress),
        partial(checkpoints.prune, progress),
    )


GPT2 = ModelKind("gpt2", "GPT-2", "pretrain", ("model", "train"), fit_gpt2, is_neural=True)

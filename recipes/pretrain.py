"""The main recipe: corpus -> tokenizer -> GPT-2 -> scores -> hub."""

import contextlib
from pathlib import Path
from typing import Any

from ..configs.errors import UserError
from ..configs.schema import Settings
from .corpus.material import Material
from .deliver import push_run
from .gpt2.plan import Plan
from .gpt2.ranks import from_first_rank, rank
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
from .load import require_whole, weights_fingerprint
from .migration import default_folder, stopped_run
from .progress import listener
from .runs import GPT2_SECTIONS, AnotherRun, Result, identity, open_run, run_name


def pretrain(
    corpus: CorpusArgument = None,
    *,
    config: str | Path = "default",
    out: str | Path | None = None,
    push: bool = True,
    **options: Any,
) -> Result:
    """Train a GPT-2, or resume or report the run that has these settings. Returns its result.json.

    `options` are the command's: `tokenizer="char"`, `steps=500`, `set={"train.lr": 0.01}` and so on.
    Under a launcher, every rank but the first returns an empty result.
    """
    settings, texts = read_arguments(corpus, config, options, out)
    if settings.train.pairs and (corpus is not None or not settings.train.init_from):
        raise UserError("--pairs takes the place of --corpus, and needs a model to continue: add --init-from MODEL.")
    if settings.train.init_from and options.get("tokenizer"):
        raise UserError("A model that is continued keeps its own tokenizer. Leave out --tokenizer.")
    if settings.train.init_from:
        refuse_options(options, "a model that is continued keeps its context", "context_bytes")
    refuse_sections(options, "pretrain", GPT2_SECTIONS)
    if rank():
        if job := from_first_rank(None, settings.train.device):
            from .experiment import assist

            assist(Plan(job[0], load_material(settings, texts)), job[1])
        return {}
    material = load_material(settings, texts)
    if not out and (stopped := stopped_run(pretraining_name(settings, material))):
        with contextlib.suppress(AnotherRun):
            return pretrain(texts or corpus, config=config, out=stopped, push=push, **options)
    return run_pretraining(settings, material, Path(out) if out else None, push)


def run_pretraining(settings: Settings, material: Material, out: Path | None, push: bool) -> Result:
    name = pretraining_name(settings, material)
    folder = out or default_folder(name)
    material = as_begun(material, settings, folder)
    known = fingerprints("pretrain", material)
    if settings.train.init_from:
        known["the base model's fingerprint"] = weights_fingerprint(settings.train.init_from)
    with open_run(folder, identity(settings, GPT2_SECTIONS, known), material.corpus.files) as run:
        if run.is_reused():
            require_whole(run.model)
            from_first_rank(None, settings.train.device)
        else:
            from .experiment import Experiment  # imports torch, which a finished run can do without

            experiment = Experiment(run, settings, material)
            run.begin(experiment.plan.settings, identity(experiment.plan.settings, GPT2_SECTIONS, known))
            experiment.conclude(name, experiment.train())
        if push and material.corpus.summary["holds_keys"]:
            listener().note("The model is not pushed: corpus.rules=1 reads files that hold keys or passwords.")
            push = False
        return (push_run(run) if push else run.result or {}) | {"folder": str(run.folder)}


def pretraining_name(settings: Settings, material: Material) -> str:
    tokenizer = "continued" if settings.train.init_from else settings.tokenizer
    return run_name(settings, GPT2_SECTIONS, corpus_label(settings, material.corpus), tokenizer)

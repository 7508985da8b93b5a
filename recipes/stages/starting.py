"""What a run starts from, where that is not a new stock GPT-2: an earlier model, a given one, or an edited one."""

import importlib.metadata
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed, filled, flatten
from lmlab.configs.record import Record
from lmlab.configs.schema import Settings
from lmlab.configs.system import machine

from ..base.memory import memory_limit
from ..base.storage import cached_record, checksum
from ..load import ModelArgument, locate
from ..runs.origins import Origin
from ..runs.spec import RunSpec

_GPT2_MODULE = "transformers.models.gpt2.modeling_gpt2"
_BYTES_FOR_A_PARAMETER = 16
_CARRIED_ON = ("batch_rows", "softmax_tokens", "lr", "embedding_lr", "weight_decay", "embedding_weight_decay")


def own_text(model: ModelArgument) -> Mapping[str, object]:
    """The settings that read and split a model's text as it was."""
    origin = Origin.of(locate(model))
    if not origin or not origin.corpus:
        why = "has moved or changed, or is not on this machine" if origin else "is not known, as lmlab did not train it"
        raise UserError(f"The text of {os.fspath(model)} {why}. Name the text to train on with --corpus.")
    settings = origin.settings[0]
    values = flatten(settings.model_dump(include={"corpus", "score", "sample"}, exclude={"score": {"split"}}))
    own = {f"train.{name}": getattr(origin.training, name) for name in ("optimizer", "packing", "seed", "answers_only")}
    return values | own | {"train.pairs": origin.training.pairs and settings.train.pairs}


def carried_on(spec: RunSpec) -> Settings:
    """On its base's own text, a run is the second half of a longer one: it has the same batch and the same rates."""
    base = spec.settings.train.init_from
    origin = Origin.of(locate(base)) if base else None
    if not origin or origin.fingerprint != spec.data.corpus.fingerprint:
        return spec.settings
    if (before := origin.training).optimizer != spec.settings.train.optimizer:
        return spec.settings
    done = origin.result.kept_step if origin.result.snapshot_step is None else origin.result.snapshot_step
    values = {f"train.{name}": getattr(before, name) for name in _CARRIED_ON}
    return filled(spec.settings, values | {"train.steps_before": (before.steps_before or 0) + (done or 0)})


def with_edits(settings: Settings) -> Settings:
    """An edit to GPT-2's classes makes another run, which goes through the edited code."""
    edit = None if settings.model.file else _edit_of_gpt2()
    return changed(settings, {"model.fingerprint": edit} | ({"train.softmax_tokens": 0} if edit else {}))


class _Edit(Record):
    fingerprint: str | None


def _edit_of_gpt2() -> str | None:
    def probed() -> _Edit:
        from ..causal.edits import edit_of_gpt2  # which imports torch, and a finished run can do without

        return _Edit(fingerprint=edit_of_gpt2())

    if _GPT2_MODULE in sys.modules:
        return probed().fingerprint
    # Until it is imported, only its file can have been edited.
    source = importlib.metadata.distribution("transformers").locate_file(f"{_GPT2_MODULE.replace('.', '/')}.py")
    return cached_record(_Edit, [machine(), checksum(Path(str(source)))], probed).fingerprint


def with_given_model(spec: RunSpec, instance: Any) -> RunSpec:
    if not (file := spec.settings.model.file):
        return spec
    from ..causal.given import fingerprint_of, given_network

    most = memory_limit() / _BYTES_FOR_A_PARAMETER
    network = given_network(file, instance, spec.data.tokenizer, spec.settings.train.seed, most)
    return replace(spec, network=network).but({"model.fingerprint": fingerprint_of(network, file)})

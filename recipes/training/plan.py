"""From settings and text to everything that training needs to know before its first step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.schema import Settings

from ..corpus.tokenized import TokenizedCorpus
from ..runs.results import Fit, Waste
from ..scoring.score import encode_examples
from ..scoring.windows import resolve_stride
from .checkpoints import Progress
from .ranks import process_count
from .rows import PackedRows, PaddedRows, Rows, padded_documents
from .size import Size

_FEWEST_STEPS_PER_EPOCH = 40  # a small corpus learns more from many small steps than from a few large ones
_FEWEST_STEPS = 30
_MATRIX_FADE_EPOCHS, _EMBEDDING_FADE_EPOCHS = 1.0, 0.9


@dataclass(frozen=True)
class Plan:
    """`settings` has the context and batch that fit the text. After `with_steps`, nothing in it is left unset."""

    settings: Settings
    data: TokenizedCorpus

    @cached_property
    def rows(self) -> Rows:
        data, context, seed = self.data, self.settings.model.context_tokens, self.settings.train.seed
        if data.pairs:
            examples = list(data.examples("train"))
            sequences = encode_examples(
                data.tokenizer, data.tokenizer.end_id, [e._replace(ends=True) for e in examples]
            )
            for example, sequence in zip(examples, sequences, strict=True):
                if len(sequence.ids) > context + 1:
                    raise UserError(
                        f"The pair at {example.id} has {len(sequence.ids) - 1} tokens, and the model's context is "
                        f"{context}. Shorten it, or start from a model with a longer context."
                    )
            return PaddedRows(sequences.__getitem__, [sequence.scored for sequence in sequences], context, seed)
        if data.stream.targets < context:
            raise UserError(
                f"The training text has {data.stream.targets:,} tokens, and GPT-2 needs one context of {context}. "
                "Add text, lower model.context_tokens, or try a count model with `lmlab ngram`."
            )
        return (PackedRows if self.settings.train.packing == "pack" else padded_documents)(data.stream, context, seed)

    @property
    def size(self) -> Size:
        return Size(self.settings.model, self.data.tokenizer.size)

    @property
    def steps(self) -> int:
        assert self.settings.train.steps
        return self.settings.train.steps

    @property
    def tokens_per_step(self) -> int:
        return self.settings.train.batch_rows * self.settings.model.context_tokens

    @property
    def flops_per_step(self) -> int:
        return self.tokens_per_step * self.size.flops_per_token

    @property
    def epochs_per_step(self) -> float:
        return self.settings.train.batch_rows / self.rows.per_epoch

    @property
    def bytes_per_step(self) -> float:
        return self.epochs_per_step * self.rows.targets_per_epoch * self.data.bytes_per_token

    def outcome(self, progress: Progress, hardware: str) -> Fit:
        steps, context, targets = self.steps, self.settings.model.context_tokens, self.rows.targets_per_epoch
        truncated = 0.0 if self.data.pairs else max(1 - targets / self.data.stream.targets, 0.0)
        return Fit(
            checks=progress.checks,
            kept_step=progress.kept.step,
            validation_nll=progress.kept.validation_nll,
            train_seconds=progress.seconds,
            hardware=hardware,
            steps=steps,
            tokens_seen=steps * self.tokens_per_step,
            flops=steps * self.flops_per_step,
            text_bytes=round(steps * self.bytes_per_step),
            epochs=steps * self.epochs_per_step,
            embedding_parameters=self.size.embedding_parameters,
            other_parameters=self.size.other_parameters,
            context_tokens=context,
            context_bytes=round(context * self.data.bytes_per_token),
            waste=Waste(padding=1 - targets / (self.rows.per_epoch * context), truncated=truncated),
        )

    def budget_steps(self, seconds_per_step: float) -> int:
        train = self.settings.train
        if train.steps:
            return train.steps
        if train.minutes:
            return max(round(train.minutes * 60 / seconds_per_step), 1)
        capped = max(train.max_epochs / self.epochs_per_step, _FEWEST_STEPS)
        return max(round(min(train.flops / self.flops_per_step, capped)), 1)

    def with_steps(self, steps: int) -> "Plan":
        """Fill in the settings that were left to the rules."""
        train, muon = self.settings.train, self.settings.train.optimizer == "muon"
        gentler = 0.2 if train.init_from else 1.0  # full rates would wipe out what a trained model knows
        lr = train.lr or gentler * (0.015 if muon else 0.003)
        embedding_lr = train.embedding_lr or gentler * (0.005 if muon else 0.002)
        # Weights fade over 1 / (rate × decay) steps. Tying that to the epoch is what keeps one book from being
        # memorised: what is seen only once an epoch has faded before it comes round again.
        fading = 0 if train.init_from else min(self.epochs_per_step, 1 / _FEWEST_STEPS_PER_EPOCH)
        ruled = {
            "lr": lr,
            "embedding_lr": embedding_lr,
            "weight_decay": round(fading / (_MATRIX_FADE_EPOCHS * lr), 4),
            "embedding_weight_decay": round(fading / (_EMBEDDING_FADE_EPOCHS * embedding_lr), 4),
            "dropout": round(min(max(0.1 * math.log2(steps * self.epochs_per_step / 12), 0), 0.2), 2),
        }
        unset = {f"train.{name}": value for name, value in ruled.items() if getattr(train, name) is None}
        return replace(self, settings=changed(self.settings, {"train.steps": steps, **unset}))


def draft_plan(settings: Settings, data: TokenizedCorpus) -> Plan:
    if settings.model.context_bytes and not settings.train.init_from:
        context = max(round(settings.model.context_bytes / data.bytes_per_token), 2)
        settings = changed(settings, {"model.context_tokens": context})
    resolve_stride(settings.model.context_tokens, settings.score.stride)
    train, parts = settings.train, settings.train.accumulation * process_count()
    if train.batch_rows < parts:
        raise UserError(f"A batch of {train.batch_rows} rows cannot be shared {parts} ways. Raise train.batch_rows.")
    per_epoch = Plan(settings, data).rows.per_epoch
    fitting = max(per_epoch // _FEWEST_STEPS_PER_EPOCH, min(per_epoch, 4), parts)
    return Plan(changed(settings, {"train.batch_rows": min(train.batch_rows, fitting)}), data)

"""From settings and text to everything that training needs to know before its first step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed, filled
from lmlab.configs.record import Note
from lmlab.configs.schema import Settings

from ..base.formatting import counted, scaled
from ..corpus.tokenized import TokenizedCorpus
from ..gpt2.shape import Shape
from ..runs.results import Fit, Waste
from ..scoring.windows import resolve_stride
from .checkpoints import Progress
from .ranks import process_count
from .rows import PackedRows, Rows, answer_sequences, padded_answers, padded_documents
from .sizing import FEWEST_STEPS_PER_EPOCH, context_from_bytes, rates, softmax_tokens

FEWEST_STEPS = 30


@dataclass(frozen=True)
class Plan:
    """`settings` has the context and batch that fit the text. After `with_steps`, nothing in it is left unset."""

    settings: Settings
    data: TokenizedCorpus
    sized_for: float = 0.0  # FLOPs

    @cached_property
    def rows(self) -> Rows:
        data, context, seed = self.data, self.shape.context_tokens, self.settings.train.seed
        if data.has_answers:
            return padded_answers(data, context, seed)
        if data.stream.targets < context:
            raise UserError(
                f"The training text has {data.stream.targets:,} tokens, and GPT-2 needs one context of {context}. "
                "Add text, lower model.context_tokens, or try a count model with `lmlab ngram`."
            )
        return (PackedRows if self.settings.train.packing == "pack" else padded_documents)(data.stream, context, seed)

    @cached_property
    def shape(self) -> Shape:
        model = self.settings.model
        return Shape(
            **model.model_dump(include={"layers", "heads", "width", "context_tokens", "activation"}),
            vocabulary=self.data.tokenizer.size,
            softmax_tokens=self.settings.train.softmax_tokens or 0,
            counted=(model.embedding_parameters or 0, model.other_parameters) if model.other_parameters else None,
        )

    @property
    def is_tuned(self) -> bool:
        model = self.settings.model
        return self.settings.train.tuned and not model.fingerprint and not model.other_parameters

    @property
    def notes(self) -> list[Note]:
        context, texts = self.shape.context_tokens, {}
        if not self.is_tuned:
            texts["own-forward"] = "This goes through the model's own forward pass, which is slower than lmlab's."
        if self.data.has_answers:
            texts["answers"] = "The model is trained and scored on the answers only."
            if cut := sum(len(sequence.ids) > context + 1 for sequence in answer_sequences(self.data)):
                texts["long-answers"] = (
                    f"Answers that do not fit the context of {context} tokens with their prompt: {cut:,}. "
                    "The model sees only the end of what comes before them."
                )
        return [Note(code=code, text=text) for code, text in texts.items()]

    @property
    def batch_rows(self) -> int:
        assert self.settings.train.batch_rows
        return self.settings.train.batch_rows

    @property
    def steps(self) -> int:
        assert self.settings.train.steps
        return self.settings.train.steps

    @property
    def tokens_per_step(self) -> int:
        return self.batch_rows * self.shape.context_tokens

    @property
    def flops_per_step(self) -> int:
        return self.tokens_per_step * self.shape.flops_per_token

    @property
    def flops(self) -> int:
        return self.steps * self.flops_per_step

    @property
    def epochs_per_step(self) -> float:
        return self.batch_rows / self.rows.per_epoch

    @property
    def bytes_per_step(self) -> float:
        return self.epochs_per_step * self.rows.targets_per_epoch * self.data.bytes_per_token

    def __str__(self) -> str:
        shape, train = self.shape, self.settings.train
        sampled = (
            f", {shape.softmax_tokens:,} of them in each step" if 0 < shape.softmax_tokens < shape.vocabulary else ""
        )
        return (
            f"Model: {counted(shape.layers, 'layer')} of width {shape.width}, a context of {shape.context_tokens}, "
            f"{shape.parameters:,} parameters. Vocabulary: {shape.vocabulary:,} tokens{sampled}.\n"
            f"{self.steps:,} steps of {self.batch_rows} rows · {scaled(self.flops, 'FLOP')} · "
            f"{self.steps * self.epochs_per_step:.2f} epochs · rate {train.lr:g} · dropout {train.dropout:g}"
        )

    def outcome(self, progress: Progress, hardware: str) -> Fit:
        steps, context, targets = self.steps, self.shape.context_tokens, self.rows.targets_per_epoch
        truncated = 0.0 if self.data.has_answers else max(1 - targets / self.data.stream.targets, 0.0)
        return Fit(
            checks=progress.checks,
            notes=self.notes,
            kept_step=progress.kept.step,
            validation_nll=progress.kept.validation_nll,
            train_seconds=progress.seconds,
            hardware=hardware,
            steps=steps,
            tokens_seen=steps * self.tokens_per_step,
            flops=self.flops,
            text_bytes=round(steps * self.bytes_per_step),
            epochs=steps * self.epochs_per_step,
            embedding_parameters=self.shape.embedding_parameters,
            other_parameters=self.shape.other_parameters,
            context_tokens=context,
            context_bytes=round(context * self.data.bytes_per_token),
            waste=Waste(padding=1 - targets / (self.rows.per_epoch * context), truncated=truncated),
        )

    def flops_to_score(self, size: int) -> float:
        """A forward pass over so many bytes."""
        return size / self.data.bytes_per_token * replace(self.shape, softmax_tokens=0).flops_per_token / 3

    def steps_for(self, flops: float) -> int:
        most = self.settings.train.max_epochs or math.inf
        return max(round(min(flops / self.flops_per_step, max(most / self.epochs_per_step, FEWEST_STEPS))), 1)

    def with_steps(self, steps: int) -> "Plan":
        """Fill in the settings that depend on the number of steps."""
        settings = changed(self.settings, {"train.steps": steps})
        return replace(self, settings=filled(settings, rates(settings.train, self.shape, steps, self.epochs_per_step)))


def draft_plan(settings: Settings, data: TokenizedCorpus) -> Plan:
    """`settings` have a shape and a batch, which this fits to the text."""
    if context := context_from_bytes(settings, data):
        settings = changed(settings, {"model.context_tokens": context})
    asked, parts = Plan(settings, data), settings.train.accumulation * process_count()
    context, per_epoch = asked.shape.context_tokens, asked.rows.per_epoch
    resolve_stride(context, settings.score.stride)
    if asked.batch_rows < parts:
        raise UserError(f"A batch of {asked.batch_rows} rows cannot be shared {parts} ways. Raise train.batch_rows.")
    rows = min(asked.batch_rows, max(per_epoch // FEWEST_STEPS_PER_EPOCH, min(per_epoch, 4), parts))
    fitted = {
        "train.batch_rows": rows,
        "train.softmax_tokens": softmax_tokens(settings.train, rows * context, data.tokenizer.size)
        if asked.is_tuned
        else 0,
    }
    return Plan(changed(settings, fitted), data)

"""The sizing rule: the model, the batch and the rates that suit a budget, a text and a tokenizer.

docs/training.md prints it, and `make bench-sizing` holds it against its neighbours.
"""

import math

import numpy as np

from lmlab.configs.errors import UserError
from lmlab.configs.load import filled
from lmlab.configs.schema import Settings, TrainSettings
from lmlab.tokenizer.spec import SPELLING_BYTES

from ..corpus.tokenized import TokenizedCorpus
from ..gpt2.shape import Shape
from .ranks import process_count
from .rows import answer_sequences
from .softmax import FEWEST_DRAWS

FEWEST_STEPS_PER_EPOCH = 40  # a small corpus learns more from many small steps than from a few large ones
MOST_EPOCHS = 8  # past this, a larger model gains more than another pass does


def useful_flops(data: TokenizedCorpus) -> float:
    """More than this gains next to nothing on a text of this size."""
    return float(1.5e12 * (data.corpus.bytes("train") / 1.5e5) ** 1.5)


def context_from_bytes(settings: Settings, data: TokenizedCorpus) -> int | None:
    """In tokens, where it was asked for in bytes. A model that is continued keeps its own."""
    wanted = settings.model.context_bytes
    return max(round(wanted / data.bytes_per_token), 2) if wanted and not settings.train.init_from else None


def shaped(settings: Settings, data: TokenizedCorpus, flops: float) -> Settings:
    """Fill in the model and the batch."""
    flops, model = min(flops, useful_flops(data)), settings.model
    # A weight costs 6 FLOPs for each token, and the output layer and attention add about a third.
    weights = max(0.12 * math.sqrt(flops), flops / (8 * MOST_EPOCHS * data.stream.targets))
    spells = data.bytes_per_token < SPELLING_BYTES  # so a layer goes to putting words together
    layers = model.layers or max(round((weights / (30_000 if spells else 65_000)) ** (1 / 3)), 1)
    step = math.lcm(32, model.heads or 1)
    width = model.width or max(round(math.sqrt(weights / (12 * layers)) / step), -(-64 // step)) * step
    heads = model.heads or next(count for count in range(max(width // 32, 1), 0, -1) if width % count == 0)
    context = 64 if flops < (1e13 if spells else 4e13) else 128 if flops < 1e15 else 256
    is_list = data.stream.targets < 16 * data.stream.documents
    context = max(min(32 if is_list else context, data.stream.targets // 4), 2)
    if data.has_answers and not model.context_tokens:  # room for nine in ten of them, with their prompts
        longest = np.quantile([len(sequence.ids) for sequence in answer_sequences(data)], 0.9)
        context = 2 ** min(max(math.ceil(math.log2(longest)), 5), 8)
    context = context_from_bytes(settings, data) or model.context_tokens or context
    batch_tokens = 512 * max(round(3 * (flops / 5e12) ** 0.2), 3 if spells else 2)
    chosen = {"model.layers": layers, "model.width": width, "model.heads": heads, "model.context_tokens": context}
    rows = 16 if data.has_answers else max(batch_tokens // context, 2)  # a pair seldom fills its row
    return filled(settings, chosen | {"train.batch_rows": max(rows, settings.train.accumulation * process_count())})


def softmax_tokens(train: TrainSettings, batch_tokens: int, vocabulary: int) -> int:
    """About half of a batch's tokens are repeats, and the rest of the room goes to the sample."""
    if train.softmax_tokens is None:
        return min(batch_tokens // 2 + 768, vocabulary)
    if 0 < train.softmax_tokens < min(least := batch_tokens // 2 + FEWEST_DRAWS, vocabulary):
        raise UserError(f"At this batch, train.softmax_tokens must be {least:,} or more, or 0 for all.")
    return train.softmax_tokens


def rates(train: TrainSettings, shape: Shape, steps: int, epochs_per_step: float) -> dict[str, float]:
    muon = train.optimizer == "muon"
    gentler = 0.2 if train.init_from else 1.0  # full rates would wipe out what a trained model knows
    lr = train.lr or round(gentler * (max(0.015, 1.92 / max(shape.width, 64)) if muon else 0.003), 4)
    embedding_lr = train.embedding_lr or gentler * ((0.015 if shape.vocabulary < 600 else 0.005) if muon else 0.002)
    # Weights fade over 1 / (rate × decay) steps. Tying that to the epoch is what keeps one book from being
    # memorised: what is seen only once an epoch has faded before it comes round again.
    fading = 0 if train.init_from else min(epochs_per_step, 1 / FEWEST_STEPS_PER_EPOCH)
    epochs = (steps + (train.steps_before or 0)) * epochs_per_step
    return {
        "train.lr": lr,
        "train.embedding_lr": embedding_lr,
        "train.weight_decay": round(fading / lr, 4),
        "train.embedding_weight_decay": round(fading / (0.9 * embedding_lr), 4),
        "train.dropout": round(min(max(0.1 * math.log2(epochs / 12), 0), 0.2), 2),
    }

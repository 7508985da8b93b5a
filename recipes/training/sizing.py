"""The sizing rule: the model, the batch and the rates that suit a budget, a text and a tokenizer.

docs/training.md prints it, and `make bench-sizing` holds it against its neighbours.
"""

import math

from lmlab.configs.errors import UserError
from lmlab.configs.load import filled
from lmlab.configs.schema import Settings, TrainSettings

from ..corpus.tokenized import TokenizedCorpus
from ..gpt2.shape import Shape

FEWEST_STEPS_PER_EPOCH = 40  # a small corpus learns more from many small steps than from a few large ones
SHAPES = ((1, 64), (1, 96), (1, 128), (2, 128), (2, 160), (2, 192), (3, 192), (3, 256), (4, 320), (6, 384), (8, 512))
_SPARE_TOKENS = 256  # the fewest that a sampled softmax draws


def useful_flops(data: TokenizedCorpus) -> float:
    """More than this gains next to nothing on a text of this size."""
    return float(1.5e12 * (data.corpus.bytes("train") / 1.5e5) ** 1.5)


def _power_of_two(value: float) -> int:
    return 1 << round(math.log2(value))


def shaped(settings: Settings, data: TokenizedCorpus, flops: float) -> Settings:
    """Fill in the model and the batch."""
    flops = min(flops, useful_flops(data))
    weights = 0.12 * math.sqrt(flops)
    layers, width = min(SHAPES, key=lambda shape: abs(math.log(12 * shape[0] * shape[1] ** 2 / weights)))
    model = settings.model
    heads = model.heads or 1
    width = model.width or -(-width // heads) * heads
    heads = model.heads or next(count for count in range(max(width // 32, 1), 0, -1) if width % count == 0)
    context = model.context_tokens or (64 if flops < 2e13 else 128 if flops < 1e15 else 256)
    batch_tokens = max(_power_of_two(1024 * (flops / 5e12) ** 0.3), 512)
    chosen = {"model.layers": layers, "model.width": width, "model.heads": heads, "model.context_tokens": context}
    return filled(settings, chosen | {"train.batch_rows": max(batch_tokens // context, 4)})


def softmax_tokens(train: TrainSettings, rows: int, context: int, data: TokenizedCorpus) -> int:
    """Enough for every token of a batch and some others."""
    least = rows * context + max(_SPARE_TOKENS, 2 * rows)
    if train.softmax_tokens is None:
        return min(max(least, 1280), data.tokenizer.size)
    if 0 < train.softmax_tokens < min(least, data.tokenizer.size):
        raise UserError(f"At this batch, train.softmax_tokens must be {least:,} or more, or 0 for all.")
    return train.softmax_tokens


def rates(train: TrainSettings, shape: Shape, steps: int, epochs_per_step: float) -> dict[str, float]:
    muon = train.optimizer == "muon"
    gentler = 0.2 if train.init_from else 1.0  # full rates would wipe out what a trained model knows
    lr = train.lr or gentler * (0.015 if muon else 0.003)
    embedding_lr = train.embedding_lr or gentler * (0.005 if muon else 0.002)
    # Weights fade over 1 / (rate × decay) steps. Tying that to the epoch is what keeps one book from being
    # memorised: what is seen only once an epoch has faded before it comes round again.
    fading = 0 if train.init_from else min(epochs_per_step, 1 / FEWEST_STEPS_PER_EPOCH)
    return {
        "train.lr": lr,
        "train.embedding_lr": embedding_lr,
        "train.weight_decay": round(fading / lr, 4),
        "train.embedding_weight_decay": round(fading / (0.9 * embedding_lr), 4),
        "train.dropout": round(min(max(0.1 * math.log2(steps * epochs_per_step / 12), 0), 0.2), 2),
    }

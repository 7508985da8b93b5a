"""Count a corpus, choosing the order on validation where none is given."""

import itertools
from collections.abc import Sequence

from ...configs.errors import UserError
from ...configs.schema import NgramSettings
from ..memory import memory_limit
from ..model import Window
from .counts import BYTES_PER_NGRAM
from .model import NgramModel, Training
from .smoothing import FALLBACK_DISCOUNTS

DEFAULT_ORDER = 3  # where there is no validation text, or where unsmoothed counts cannot be ranked on it
_HIGHEST_ORDER = 10
_LEAST_GAIN = 0.002  # of the validation loss, for one more order to be worth its memory


def chooses_order(settings: NgramSettings, has_validation: bool) -> bool:
    return settings.order is None and has_validation and settings.smoothing not in ("none", "backoff")


def fit(training: Training, settings: NgramSettings, validation: Sequence[Window] = ()) -> NgramModel:
    order = settings.order or DEFAULT_ORDER
    affordable = memory_limit() // (BYTES_PER_NGRAM * len(training.stream.ids))
    if order > affordable:
        raise UserError(
            f"Counting {training.stream.targets:,} tokens to order {order} needs more memory than this process may "
            "use. Lower --order, or read fewer documents with --limit."
        )
    if not chooses_order(settings, bool(validation)):
        return NgramModel(training, settings.model_copy(update={"order": order}))
    counted = training.levels()
    best = NgramModel(training, settings, [next(counted)])
    least_loss = -best.log_probabilities(validation).sum()
    for level in itertools.islice(counted, min(_HIGHEST_ORDER, affordable) - 1):
        model = best.extended(level)
        loss = -model.log_probabilities(validation).sum()
        gain = 1 - loss / least_loss
        if gain > 0:
            best, least_loss = model, loss
        if not gain > _LEAST_GAIN:
            break
    return best


def smoothing_notes(model: NgramModel) -> list[str]:
    orders = ", ".join(str(n) for n, weights in enumerate(model.weights, 1) if weights.used_fallback)
    discounts = ", ".join(f"{discount:g}" for discount in FALLBACK_DISCOUNTS)
    note = f"Too few rare n-grams to estimate Kneser-Ney discounts for order {orders}: {discounts} stand in."
    return [note] if orders else []

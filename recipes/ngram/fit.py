"""Count a corpus, choosing the order on validation where none is given."""

import itertools
from collections.abc import Sequence

from lmlab.configs.errors import UserError
from lmlab.configs.record import Note
from lmlab.configs.schema import NgramSettings
from lmlab.tokenizer.spec import parse_spec
from lmlab.tokenizer.train import train_tokenizer

from ..base.memory import memory_limit
from ..base.model import Window
from ..corpus.documents import Document, in_units
from ..corpus.text import canonical
from ..corpus.tokens import Stream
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


def smoothing_notes(model: NgramModel) -> list[Note]:
    orders = ", ".join(f"{n}-grams" for n, weights in enumerate(model.weights, 1) if weights.used_fallback)
    discounts = ", ".join(f"{discount:g}" for discount in FALLBACK_DISCOUNTS)
    note = (
        f"Kneser-Ney takes a small discount from each count. This text has too few rare {orders} to work the "
        f"discounts out from, so it uses the usual ones there ({discounts}). The scores are still valid."
    )
    return [Note(code="discounts", text=note)] if orders else []


def count_text(text: str, documents: str, tokenizer: str, settings: NgramSettings) -> NgramModel:
    """A model of all of a short text, with no split and no files, for trying things."""
    whole = Document("line" if documents == "line" else "text", canonical(text))
    parts, spec = [part for part in in_units(whole, documents) if part.text.strip()], parse_spec(tokenizer)
    if not parts or not spec:
        raise UserError("Give some training text, and a kind of tokenizer.")
    trained = train_tokenizer(spec, (part.text for part in parts))
    stream = Stream.of(trained.encode_all(part.text for part in parts), trained.end_id)
    return fit(
        Training(trained, stream, [part.id for part in parts], open_vocabulary=False, own_alphabet=True), settings
    )

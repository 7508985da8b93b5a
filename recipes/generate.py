"""The recipe that continues a prompt."""

from .base.model import LanguageModel
from .load import ModelArgument, load_model
from .sampling.generate import Continuation, Decoding, generations


def generate(
    model: ModelArgument | LanguageModel,
    prompt: str = "",
    *,
    max_tokens: int = 200,
    greedy: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    seed: int | None = None,
    samples: int = 1,
    trace: bool = False,
    device: str = "auto",
) -> list[Continuation]:
    """Continue a prompt, once for each of `samples`. The options are those of `lmlab generate`.

    Args:
        model: A result, a run folder, a hub id, or what `load_model` returned.
        greedy: Always take the likeliest token.
        trace: Also give each step's context, token and probability.
    """
    decoding = Decoding.of(max_tokens, greedy, temperature, top_k, top_p)
    loaded = model if isinstance(model, LanguageModel) else load_model(model, device)
    return [generation.finished(trace) for generation in generations(loaded, prompt, decoding, samples, seed)]

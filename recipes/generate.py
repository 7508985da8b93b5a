"""The recipe that continues a prompt."""

from .base.model import LanguageModel
from .load import ModelArgument, load_model
from .sampling.generate import Continuation, Decoding, as_question, generations


def generate(
    model: ModelArgument | LanguageModel,
    prompt: str = "",
    *,
    max_tokens: int = 200,
    greedy: bool = False,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    samples: int = 1,
    raw: bool = False,
    trace: bool = False,
    device: str = "auto",
) -> list[Continuation]:
    """Continue a prompt, once for each of `samples`. The options are those of `lmlab generate`.

    Args:
        model: A result, a run folder, a hub id, or what `load_model` returned.
        greedy: Always take the likeliest token.
        temperature: It, `top_k` and `top_p` are by default those saved with the model.
        raw: Leave out the model's chat template.
        trace: Also give each step's context, token and probability.
    """
    decoding = Decoding.asked(max_tokens, greedy, temperature=temperature, top_k=top_k, top_p=top_p)
    loaded = model if isinstance(model, LanguageModel) else load_model(model, device)
    drawn = generations(
        loaded, prompt if raw else as_question(loaded, prompt), decoding(loaded.sampling), samples, seed
    )
    return [generation.finished(trace) for generation in drawn]

"""`lmlab generate`"""

from .options import Device, FreeText, Json, Model
from .terminal import say, show_json, show_table, stderr


def generate(
    model: Model,
    prompt: FreeText = "",
    /,
    *,
    max_tokens: int = 200,
    greedy: bool = False,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    seed: int | None = None,
    samples: int = 1,
    trace: bool = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Continue a prompt.

    Parameters
    ----------
    max_tokens
        The length limit. Default: 200.
    greedy
        Always take the likeliest token.
    temperature
        Below 1 is more careful, above 1 wilder. Default: 1.
    top_k
        Draw from this many of the likeliest tokens. Default: all of them.
    top_p
        Draw from the fewest likeliest tokens that hold this much probability.
    seed
        The same seed gives the same text.
    samples
        How many continuations.
    trace
        Show each step's context, token and probability.
    """
    from lmlab.recipes.load import load_model
    from lmlab.recipes.report.inside import trace_table
    from lmlab.recipes.sampling.generate import Decoding, generations

    decoding = Decoding.of(max_tokens, greedy, temperature, top_k, top_p)
    drawn = generations(load_model(model, device), prompt, decoding, samples, seed)
    if json:
        return show_json([generation.finished(trace) for generation in drawn])
    for generation in drawn:
        say(generation.prompt, "bold", end="")
        for text in generation:
            say(text, end="")
        say()
        if trace:
            show_table(trace_table(generation.trace()))
        say(f"[Stopped: {generation.stop}]", "dim", stderr)
    return None

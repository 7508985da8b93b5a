"""`lmlab generate`"""

from ..configs.errors import no_effect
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
    from ..recipes.load import load_model
    from ..recipes.report.inside import trace_table
    from ..recipes.sampling.generate import Decoding, generations

    if greedy and (temperature, top_k, top_p) != (1, None, 1):
        raise no_effect("temperature" if temperature != 1 else "top_k" if top_k else "top_p", "--greedy draws nothing")
    decoding = Decoding(max_tokens, 0 if greedy else temperature, top_k, top_p)
    results: list[dict[str, object]] = []
    for generation in generations(load_model(model, device), prompt, decoding, samples, seed):
        if not json:
            say(generation.prompt, "bold", end="")
        for text in generation:
            if not json:
                say(text, end="")
        results.append({"prompt": generation.prompt, "text": generation.text, "stop": generation.stop})
        if trace:
            results[-1]["trace"] = generation.trace()
        if not json:
            say()
            if trace:
                show_table(trace_table(generation.trace()))
            say(f"[Stopped: {generation.stop}]", "dim", stderr)
    if json:
        show_json(results)

"""From a budget in FLOPs, steps or minutes, or from none, to a plan."""

from collections.abc import Callable
from dataclasses import replace

from lmlab.configs.schema import Settings

from ..corpus.corpus import Corpus
from ..corpus.tokenized import TokenizedCorpus
from ..scoring.quick import QUICK_CHECK_BYTES
from .plan import FEWEST_STEPS, Plan, draft_plan
from .sizing import MOST_EPOCHS, shaped, useful_flops

DEFAULT_SECONDS = 245  # for training and scoring, which leaves time to start within five minutes
LADDER = [float(f"{rung}e{power}") for power in range(9, 22) for rung in (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8)]
_FLOPS_OF_A_STEP = 5e9  # to size a model by, where the budget is in steps
_FIRST_GUESS = 2e11  # FLOPs a second

Timer = Callable[[Plan], float]  # seconds for one step


def rung_below(flops: float) -> float:
    return max((rung for rung in LADDER if rung <= flops), default=LADDER[0])


def drafted(settings: Settings, data: TokenizedCorpus, flops: float) -> Plan:
    """With the model that suits `flops`, and no steps yet."""
    return replace(draft_plan(shaped(settings, data, flops), data), sized_for=flops)


def plan_budget(settings: Settings, data: TokenizedCorpus, timer: Timer, share: float = 1.0) -> Plan:
    """`share` is of a budget in FLOPs."""
    train = settings.train
    if train.minutes and not train.steps:
        flops = affordable_flops(settings, data, timer, 60 * train.minutes)
        draft = drafted(settings, data, flops)
        return draft.with_steps(max(round(60 * train.minutes / timer(draft)), 1))
    if train.steps:
        flops = train.flops or train.steps * _FLOPS_OF_A_STEP
        return drafted(settings, data, flops).with_steps(train.steps)
    if train.flops:
        draft = drafted(settings, data, share * train.flops)
        return draft.with_steps(draft.steps_for(share * train.flops))
    affordable = affordable_flops(settings, data, timer, DEFAULT_SECONDS, scored_bytes(data.corpus))
    useful = rung_below(useful_flops(data))
    draft = drafted(settings, data, min(affordable, useful))
    # A model that the rule did not choose may be far larger, and still needs its passes over the text.
    passes = draft.flops_per_step * max(MOST_EPOCHS / draft.epochs_per_step, FEWEST_STEPS)
    return draft.with_steps(draft.steps_for(min(affordable, max(useful, passes))))


def scored_bytes(corpus: Corpus, tests: float = 1) -> int:
    """At the snapshots and on the test split, whose windows overlap, so that it counts twice."""
    read = 8 * sum(QUICK_CHECK_BYTES.values()) + (2 * tests * corpus.bytes("test") if corpus.has("test") else 0)
    return round(min(read, 8 * corpus.bytes("train")))


def affordable_flops(settings: Settings, data: TokenizedCorpus, timer: Timer, seconds: float, scored: int = 0) -> float:
    """The highest rung that fits. Larger models do more FLOPs a second, so each answer is timed in its turn."""
    flops, paid = rung_below(seconds * _FIRST_GUESS), {}
    while flops not in paid:
        draft = drafted(settings, data, flops)
        total = seconds / timer(draft) * draft.flops_per_step
        paid[flops] = rung_below(max(total - draft.flops_to_score(scored), total / 2))
        flops = paid[flops]
    return max((rung for rung in paid if paid[rung] >= rung), default=flops)

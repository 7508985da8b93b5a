"""One budget for all of a comparison's GPT-2 runs, and the rungs above and below it, turned into steps for each run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lmlab.configs.load import filled

from ..base.storage import digest, read_json, write_json
from ..runs.results import FORMAT
from ..runs.spec import RunSpec
from .budget import affordable_flops, drafted, plan_budget, rung_below
from .plan import FEWEST_STEPS, Plan, draft_plan
from .sizing import shaped, useful_flops
from .workers import Workers

GROWTH = 4  # from one rung to the next
LOWEST_RUNG = -2  # the main budget is rung 0


_SHAPE = {"layers", "heads", "width", "context_tokens", "context_bytes", "activation"}


class Allowance(NamedTuple):
    """Where no budget is asked for: the time for one run at the main budget, and for scoring its tokenizer's runs."""

    seconds: float
    scored_bytes: int


class Budget:
    """In the unit being matched. It is stored, so that later rows meet the same one."""

    def __init__(
        self, path: Path, specs: Sequence[RunSpec], workers: Workers, allowance: Callable[[], Allowance]
    ) -> None:
        """`specs` has one for each tokenizer, and their order does not matter."""
        stored, settings = read_json(path, FORMAT) if path.is_file() else {}, specs[0].settings
        self._path, self._match, self._workers = path, settings.compare.match, workers
        self._steps: dict[str, int] = stored.get("steps", {})
        self._flops: float = stored.get("flops") or settings.train.flops or 0  # that each model is sized for
        self._for_device: dict[str, object] = stored.get("for_device", {})
        self._amount: float = stored.get("amount", 0)
        if not self._amount:
            from ..causal.hardware import for_device  # which imports torch

            self._for_device = for_device(settings)
            self._choose([replace(spec, settings=filled(spec.settings, self._for_device)) for spec in specs], allowance)

    def _choose(self, specs: Sequence[RunSpec], allowance: Callable[[], Allowance]) -> None:
        spec = max(specs, key=lambda spec: (spec.data.tokenizer.size, spec.data.tokenizer.fingerprint))
        train, share = spec.settings.train, spec.settings.compare.flops_share
        if train.steps or train.minutes or train.flops:
            plan = plan_budget(spec.settings, spec.data, self._timed, share)
            is_exact = not (train.steps or train.minutes or train.max_epochs)
        else:
            affordable = min(self._workers.map(partial(_affordable, allowance()), specs))
            draft = drafted(spec.settings, spec.data, min(affordable, useful_flops(spec.data)))
            # Even the lowest rung should have steps enough to be ranked.
            wanted = max(useful_flops(spec.data), 2 * draft.flops_per_step * FEWEST_STEPS / GROWTH**LOWEST_RUNG)
            plan, is_exact = drafted(spec.settings, spec.data, min(affordable, rung_below(wanted))), True
            plan = plan.with_steps(plan.steps_for(plan.sized_for))
        self._flops = plan.sized_for
        self._amount = self._flops if is_exact and self._match == "flops" else plan.steps * self._cost_of_step(plan)

    def amount(self, rung: int = 0) -> float:
        return float(self._amount * GROWTH**rung)

    def apply(self, spec: RunSpec, rung: int = 0) -> RunSpec:
        """`spec` with the model that suits it, and as many steps as the budget buys."""
        if not spec.kind.is_neural:
            return spec
        settings = shaped(filled(spec.settings, self._for_device), spec.data, self._flops * GROWTH**rung)
        key = _key(draft := draft_plan(settings, spec.data)) + f"{rung:+}" * bool(rung)
        if key not in self._steps:
            self._steps[key] = max(round(self.amount(rung) / self._cost_of_step(draft)), 1)
        return replace(spec, settings=settings).but({"train.steps": self._steps[key]})

    def save(self) -> None:
        sizing = {"flops": self._flops, "for_device": self._for_device}
        write_json(self._path, {"format": FORMAT, "steps": self._steps, "amount": self._amount, **sizing})

    def _cost_of_step(self, draft: Plan) -> float:
        if self._match == "time":
            return self._timed(draft)
        return {"flops": draft.flops_per_step, "text": draft.bytes_per_step, "steps": 1}[self._match]

    def _timed(self, draft: Plan) -> float:
        return self._workers.map(_seconds_per_step, [Plan(draft.settings, draft.data)], math.inf)[0]


def planned(spec: RunSpec) -> Plan:
    """Of a spec that has its steps."""
    return plan_budget(spec.settings, spec.data, _seconds_per_step)


def training_seconds(spec: RunSpec) -> float:
    from .job import Job

    return Job(planned(spec)).seconds()


def _affordable(allowance: Allowance, spec: RunSpec) -> float:
    return affordable_flops(spec.settings, spec.data, _seconds_per_step, *allowance)


def _seconds_per_step(draft: Plan) -> float:
    from .job import Job  # it imports torch, which a finished comparison can do without

    return Job(draft).seconds_per_step()


def _key(draft: Plan) -> str:
    """All that the cost of a step depends on."""
    train = draft.settings.train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "precision"})
    train |= {"softmax_tokens": draft.shape.softmax_tokens} if draft.shape.softmax_tokens else {}
    return digest([draft.data.tokenizer.fingerprint, draft.settings.model.model_dump(include=_SHAPE), train])

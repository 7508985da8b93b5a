"""One budget for a whole comparison, turned into steps for each of its GPT-2 runs."""

from dataclasses import replace
from pathlib import Path

from lmlab.configs.load import filled

from ..base.storage import digest, read_json, write_json
from ..runs.results import FORMAT
from ..runs.spec import RunSpec
from .budget import plan_budget
from .plan import Plan, draft_plan
from .sizing import shaped


class Budget:
    """The first tokenizer's budget, in the unit being matched. It is stored, so that later rows meet the same one."""

    def __init__(self, path: Path, first: RunSpec) -> None:
        stored, settings = read_json(path, FORMAT) if path.is_file() else {}, first.settings
        self._path, self._match = path, settings.compare.match
        self._steps: dict[str, int] = stored.get("steps", {})
        self._flops: float = stored.get("flops") or settings.train.flops or 0  # that each model is sized for
        self._for_device: dict[str, object] = stored.get("for_device", {})
        self.amount: float = stored.get("amount", 0)
        if not self.amount:
            from .job import for_device

            self._for_device = for_device(settings)
            plan = plan_budget(
                filled(settings, self._for_device), first.data, _seconds_per_step, settings.compare.flops_share
            )
            self._flops, self.amount = plan.sized_for, float(plan.steps * self._cost_of_step(plan))

    def apply(self, spec: RunSpec) -> RunSpec:
        """`spec` with the model that suits it, and as many steps as the budget buys."""
        if not spec.kind.is_neural:
            return spec
        spec = replace(spec, settings=shaped(filled(spec.settings, self._for_device), spec.data, self._flops))
        draft = draft_plan(spec.settings, spec.data)
        if _key(draft) not in self._steps:
            self._steps[_key(draft)] = max(round(self.amount / self._cost_of_step(draft)), 1)
        return spec.but({"train.steps": self._steps[_key(draft)]})

    def save(self) -> None:
        sizing = {"flops": self._flops, "for_device": self._for_device}
        write_json(self._path, {"format": FORMAT, "steps": self._steps, "amount": self.amount, **sizing})

    def _cost_of_step(self, draft: Plan) -> float:
        if self._match == "time":
            return _seconds_per_step(draft)
        return {"flops": draft.flops_per_step, "text": draft.bytes_per_step, "steps": 1}[self._match]


def training_seconds(spec: RunSpec) -> float:
    from .job import Job

    return Job(plan_budget(spec.settings, spec.data, _seconds_per_step)).seconds()


def _seconds_per_step(draft: Plan) -> float:
    from .job import Job  # it imports torch, which a finished comparison can do without

    return Job(draft).seconds_per_step()


def _key(draft: Plan) -> str:
    """All that the cost of a step depends on."""
    train = draft.settings.train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "precision"})
    train |= {"softmax_tokens": draft.shape.softmax_tokens} if draft.shape.softmax_tokens else {}
    return digest([draft.data.tokenizer.fingerprint, draft.settings.model.model_dump(exclude={"vocabulary"}), train])

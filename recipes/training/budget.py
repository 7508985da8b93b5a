"""One budget for a whole comparison, turned into steps for each of its GPT-2 runs."""

from pathlib import Path

from ..base.storage import digest, read_json, write_json
from ..runs.results import FORMAT
from ..runs.spec import RunSpec
from .plan import Plan, draft_plan


class Budget:
    """The first tokenizer's budget, in the unit being matched. It is stored, so that later rows meet the same one."""

    def __init__(self, path: Path, first: RunSpec) -> None:
        train, stored = first.settings.train, read_json(path, FORMAT) if path.is_file() else {}
        self._path, self._match = path, first.settings.compare.match
        self._steps: dict[str, int] = stored.get("steps", {})
        self._seconds: dict[str, float] = {}
        self.amount: float = stored.get("amount", 0)
        if not self.amount:
            share = {"train.flops": train.flops * first.settings.compare.flops_share}
            draft = draft_plan((first if train.steps or train.minutes else first.but(share)).settings, first.data)
            steps = draft.budget_steps(self._seconds_per_step(draft) if train.minutes else 0)
            self.amount = float(steps * self._cost_of_step(draft))

    def apply(self, spec: RunSpec) -> RunSpec:
        """`spec` with as many steps as the budget buys."""
        if not spec.kind.is_neural:
            return spec
        draft = draft_plan(spec.settings, spec.data)
        if _key(draft) not in self._steps:
            self._steps[_key(draft)] = max(round(self.amount / self._cost_of_step(draft)), 1)
        return spec.but({"train.steps": self._steps[_key(draft)]})

    def save(self) -> None:
        write_json(self._path, {"format": FORMAT, "steps": self._steps, "amount": self.amount})

    def seconds(self, spec: RunSpec) -> float:
        draft = draft_plan(spec.settings, spec.data)
        return draft.steps * self._seconds_per_step(draft)

    def _seconds_per_step(self, draft: Plan) -> float:
        from .trainer import Job

        if _key(draft) not in self._seconds:
            # A budget in time rests on this figure, so it gets a longer look than an estimate does.
            self._seconds[_key(draft)] = Job(draft).time_step(self._match == "time" or not draft.settings.train.steps)
        return self._seconds[_key(draft)]

    def _cost_of_step(self, draft: Plan) -> float:
        if self._match == "time":
            return self._seconds_per_step(draft)
        return {"flops": draft.flops_per_step, "text": draft.bytes_per_step, "steps": 1}[self._match]


def _key(draft: Plan) -> str:
    """All that the cost of a step depends on."""
    train = draft.settings.train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "precision"})
    return digest([draft.data.tokenizer.fingerprint, draft.settings.model.model_dump(), train])

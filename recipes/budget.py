"""One budget for a whole comparison, turned into steps for each of its GPT-2 runs."""

from pathlib import Path
from typing import Any

from ..configs.load import changed
from ..configs.schema import Settings
from .corpus.material import Material
from .gpt2.plan import Plan, draft_plan
from .runs import FORMAT
from .storage import digest, read_json, write_json


class Budget:
    """The first tokenizer's budget, in the unit being matched. It is stored, so that later rows meet the same one."""

    def __init__(self, path: Path, settings: Settings, first: Material) -> None:
        self._path, self._match = path, settings.compare.match
        self._stored: dict[str, Any] = read_json(path, FORMAT) if path.is_file() else {"format": FORMAT, "steps": {}}
        self._seconds: dict[str, float] = {}
        if "amount" not in self._stored:
            share = {"train.flops": settings.train.flops * settings.compare.flops_share}
            draft = draft_plan(
                settings if settings.train.steps or settings.train.minutes else changed(settings, share), first
            )
            steps = draft.budget_steps(self.seconds_per_step(draft) if settings.train.minutes else 0)
            self._stored["amount"] = steps * self._cost_of_step(draft)

    @property
    def amount(self) -> float:
        return float(self._stored["amount"])

    def apply(self, settings: Settings, material: Material) -> Settings:
        """`settings` with as many steps as the budget buys."""
        draft, known = draft_plan(settings, material), self._stored["steps"]
        if _key(draft) not in known:
            known[_key(draft)] = max(round(self.amount / self._cost_of_step(draft)), 1)
        return changed(settings, {"train.steps": known[_key(draft)]})

    def save(self) -> None:
        write_json(self._path, self._stored)

    def seconds_per_step(self, draft: Plan) -> float:
        from .gpt2.training import time_step

        if _key(draft) not in self._seconds:
            self._seconds[_key(draft)] = time_step(draft, None, carefully=self._match == "time")
        return self._seconds[_key(draft)]

    def _cost_of_step(self, draft: Plan) -> float:
        if self._match == "time":
            return self.seconds_per_step(draft)
        return {"flops": draft.flops_per_step, "text": draft.bytes_per_step, "steps": 1}[self._match]


def _key(draft: Plan) -> str:
    """All that the cost of a step depends on."""
    train = draft.settings.train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "precision"})
    return digest([draft.material.tokenizer.fingerprint, draft.settings.model.model_dump(), train])

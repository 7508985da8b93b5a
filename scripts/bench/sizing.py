"""The sizing rule against its neighbours, on validation and at equal time: `make bench-sizing`."""

import json
from collections.abc import Iterator
from pathlib import Path

import cyclopts
from transformers import TrainerCallback

from lmlab.configs.load import changed, load_settings
from lmlab.configs.schema import Settings
from lmlab.recipes.base.formatting import scaled
from lmlab.recipes.causal.model import CausalModel
from lmlab.recipes.intake import load_data
from lmlab.recipes.report.table import Table
from lmlab.recipes.scoring.score import score_examples
from lmlab.recipes.training.job import Job
from lmlab.recipes.training.plan import Plan, draft_plan
from lmlab.recipes.training.sizing import shaped

_SCORED_BYTES = 128_000


def neighbours(rule: Plan) -> Iterator[tuple[str, dict[str, object]]]:
    """Each differs from the rule in one thing."""
    shape, train, rows = rule.shape, rule.settings.train, rule.batch_rows
    yield "rule", {}
    for step in (-1, 1):
        times, context = 2.0**step, int(shape.context_tokens * 2.0**step)
        if shape.layers + step:
            yield f"layers {step:+}", {"model.layers": shape.layers + step}
        yield f"width {step:+}", {"model.width": round(shape.width * 1.35**step / 32) * 32, "model.heads": None}
        yield f"context ×{times}", {"model.context_tokens": context, "train.batch_rows": max(int(rows / times), 2)}
        yield f"batch ×{times}", {"train.batch_rows": int(rows * times)}
        yield f"rate ×{times}", {"train.lr": (train.lr or 0) * times}
        yield f"weight decay ×{times}", {"train.weight_decay": (train.weight_decay or 0) * times}
        if not rule.data.tokenizer.spells:
            yield f"vocabulary ×{times}", {"model.vocabulary": max(int(shape.vocabulary * times), 257)}
    yield "dropout +0.1", {"train.dropout": (train.dropout or 0) + 0.1}


def bits_per_byte(plan: Plan) -> float:
    job = Job(plan)
    job.train_unchecked(network := job.starting_network(), TrainerCallback())
    model = CausalModel(network.eval(), plan.data.tokenizer, job.hardware.dtype)
    return score_examples(model, plan.data.sample("validation", _SCORED_BYTES), None).pooled().bits_per_byte or 0


def in_the_time_of(rule: Plan, sized: Settings, changes: dict[str, object]) -> Plan:
    settings = changed(sized, changes)
    data = load_data(settings)
    draft = draft_plan(shaped(settings, data, rule.sized_for), data)
    return draft.with_steps(round(rule.steps * Job(rule).seconds_per_step() / Job(draft).seconds_per_step()))


def main(
    *corpora: str, flops: float = 2e12, tokenizer: str = "bpe", only: str = "", log: Path = Path("runs/sizing.jsonl")
) -> None:
    """Train the rule's model and each neighbour whose name holds one of the words in `only`. It resumes from `log`."""
    rows = []
    log.parent.mkdir(exist_ok=True)
    for corpus in corpora or ("sotu",):
        asked = load_settings("default", {"corpus.source": corpus, "tokenizer": tokenizer, "flops": flops})
        rule = Job.planned(asked, load_data(asked), None, None).plan
        found = {}
        for name, changes in neighbours(rule):
            if name != "rule" and only and not any(word in name for word in only.split(",")):
                continue
            key = [corpus, tokenizer, str(rule), name]
            logged = map(json.loads, log.read_text(encoding="utf-8").splitlines() if log.is_file() else ())
            if not (bits := next((line[-1] for line in logged if line[:4] == key), None)):
                plan = in_the_time_of(rule, shaped(asked, rule.data, flops), changes)
                bits = bits_per_byte(plan)
                with log.open("a", encoding="utf-8") as file:
                    print(json.dumps([*key, plan.steps, bits], ensure_ascii=False), file=file)
            found[name] = bits
        best = min(found, key=found.__getitem__)
        shape, behind = f"{rule.shape.layers} × {rule.shape.width}", f"{found['rule'] / found[best] - 1:.1%}"
        rows.append([Path(corpus).name, scaled(flops, "FLOP"), shape, f"{found['rule']:.3f}", best, behind])
    print(Table(["Text", "Budget", "The rule's model", "Bits per byte", "Best", "Rule behind by"], rows).markdown())


if __name__ == "__main__":
    cyclopts.run(main)

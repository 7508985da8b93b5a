"""The stock recipe, as run_clm.py has it: `Trainer` and `GPT2Config` defaults, on a model of 3 layers × 192."""

import time
from pathlib import Path
from typing import Any

import cyclopts
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

from lmlab.configs.load import load_settings
from lmlab.recipes.intake import load_data

_TIMED_STEPS = 12


def main(out: Path, lr: float, bf16: str, seconds: float, seed: int) -> None:
    """Train for about `seconds`, save to `out`, and print the tokens per second and the seconds that it took."""
    data, batch, context = load_data(load_settings("default", {"tokenizer": "bpe:4096"})), 16, 128
    ids = torch.from_numpy(data.stream.ids.astype("int64"))
    rows: Any = [{"input_ids": row, "labels": row} for row in ids.unfold(0, context, context)]

    def train(steps: int) -> tuple[GPT2LMHeadModel, float]:
        set_seed(seed)
        config = GPT2Config(
            vocab_size=data.tokenizer.size,
            n_positions=context,
            n_embd=192,
            n_layer=3,
            n_head=3,
        )
        arguments = TrainingArguments(
            str(out),
            max_steps=steps,
            learning_rate=lr,
            bf16=bf16 == "True",
            per_device_train_batch_size=batch,
            seed=seed,
            use_cpu=True,
            save_strategy="no",
        )
        network, started = GPT2LMHeadModel(config), time.perf_counter()
        Trainer(network, arguments, train_dataset=rows).train()
        return network, (time.perf_counter() - started) / steps

    train(2)  # the first steps of a process are slow
    steps = round(seconds / train(_TIMED_STEPS)[1])
    network, per_step = train(steps)
    network.save_pretrained(out)
    data.tokenizer.save(out)
    print(batch * context / per_step, steps * per_step)


if __name__ == "__main__":
    cyclopts.run(main)

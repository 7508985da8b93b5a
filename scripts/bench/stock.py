"""The stock recipe, as run_clm.py has it: `Trainer` and `GPT2Config` defaults, at lmlab's shape and on its tokens."""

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
    settings = load_settings()
    data, shape, batch = load_data(settings), settings.model, settings.train.batch_rows
    ids = torch.from_numpy(data.stream.ids.astype("int64"))
    rows: Any = [{"input_ids": row, "labels": row} for row in ids.unfold(0, shape.context_tokens, shape.context_tokens)]

    def train(steps: int) -> tuple[GPT2LMHeadModel, float]:
        set_seed(seed)
        config = GPT2Config(
            vocab_size=data.tokenizer.size,
            n_positions=shape.context_tokens,
            n_embd=shape.width,
            n_layer=shape.layers,
            n_head=shape.heads,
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
    print(batch * shape.context_tokens / per_step, steps * per_step)


if __name__ == "__main__":
    cyclopts.run(main)

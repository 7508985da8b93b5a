import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from support import SMALL_FLAGS, VOCABULARY, documents, prose, small_run, weights, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.configs.load import load_settings
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.intake import load_data
from lmlab.recipes.pretrain import pretrain
from lmlab.recipes.runs.folder import read_run
from lmlab.recipes.sampling.inspection import Check
from lmlab.recipes.score import score
from lmlab.recipes.training.budget import plan_budget
from lmlab.recipes.training.checkpoints import Progress

STOCK_CLIENT = """
import sys
sys.modules["lmlab"] = None
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline
folder, repo = sys.argv[1:]
for name in (folder, repo):
    assert pipeline("text-generation", name)("?" * 12)[0]["generated_text"].startswith("?" * 12)  # of a context of 16
first, kept = (AutoModelForCausalLM.from_pretrained(repo, revision=name) for name in ("step-0", "main"))
assert type(kept).__name__ == "GPT2LMHeadModel" and kept.config.use_cache
assert not first.lm_head.weight.equal(kept.lm_head.weight)
assert len(AutoTokenizer.from_pretrained(repo, revision="step-10")) == kept.config.vocab_size
"""


def test_a_run_learns_and_its_result_is_whole(trained):
    result = read_run(trained)
    assert result["test"]["bits_per_byte"] < 0.9 * result["baselines"]["uniform"]["bits_per_byte"]
    assert result["baselines"]["ngram"]["tokens"] == result["test"]["tokens"]
    assert [check["step"] for check in result["checks"]] == [0, 10, 30, 50, 60]
    assert [check["step"] for check in result["checks"] if "evidence" in check] == [0, 10, 50, 60]
    assert result["held_out_evidence"]["known_words"] > 0.8
    assert score(trained)[0]["nll"] == result["test"]["nll"]
    assert {path.name for path in (trained / "checkpoints").iterdir()} == {"step-0", "step-10", "step-50", "step-60"}
    metrics = {
        found.metric_type: found.metric_value for found in ModelCard.load(trained / "model/README.md").data.eval_results
    }
    assert metrics["bits_per_byte"] == round(result["test"]["bits_per_byte"], 4)


def test_the_command_and_then_stock_clients_with_no_lmlab(lmlab, corpus_file, monkeypatch):
    status, out, err = lmlab.run("pretrain", "--corpus", corpus_file, "--prompt", "[red]Hi\x1b[2J", *SMALL_FLAGS)
    assert status == 0
    assert all(word in err for word in ("parameters", "epochs", "Expect about", "Step 0", "[red]Hi\\x1b[2J"))
    assert all(word in out for word in ("Uniform guess", "Kneser-Ney", "The count model wins", "pipeline("))
    [folder], [repo] = Path("runs").iterdir(), Hub().repos()
    assert repo.id == f"lab/{folder.name}"
    assert list(repo.refs()["tags"]) == ["step-0", "step-10", "step-12"]
    assert {"reference/tokenizer.json", "config.yaml", "README.md"} < set(repo.resolve("step-10")["files"])
    monkeypatch.setenv("HF_HUB_CACHE", str(Hub().root))
    subprocess.run([sys.executable, "-c", STOCK_CLIENT, folder / "model", repo.id], check=True)


def test_the_same_command_reports_and_its_config_or_command_repeats(trained, corpus_file, lmlab):
    before = (trained / "model/model.safetensors").stat().st_mtime_ns
    again = pretrain(config=trained / "config.yaml", out=trained, push=False)
    assert (trained / "model/model.safetensors").stat().st_mtime_ns == before
    pretrain(config=trained / "config.yaml", out="by-config", push=False)
    lmlab(*shlex.split(again["command"])[1:], "--out", "by-command")
    assert weights(Path("by-config")) == weights(Path("by-command")) == weights(trained)


def test_changed_settings_or_data_are_refused_by_name(trained):
    with pytest.raises(UserError, match=r"train\.seed was 0 and is now 1"):
        pretrain(config=trained / "config.yaml", out=trained, seed=1)
    with pytest.raises(UserError, match="the data fingerprint was"):
        pretrain(documents(161), config=trained / "config.yaml", out=trained)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--corpus", "missing"], "does not exist"),
        (["--corpus", "empty.txt"], "holds no text"),
        (["--corpus", "short.txt"], "needs one context of 16"),
        (["--set", "train.lrr=1"], "Did you mean train.lr?"),
        (["--set", "model.heads=5"], "do not divide"),
        (["--tokenizer", "bpe:100"], "must hold its alphabet"),
        (["--stride", "99"], "The stride must be"),
        (["--set", "model.width=1000000"], "Shrink the model"),
        (["--out", "."], "not an lmlab run"),
        (["--out", "caf\udce9"], "not UTF-8"),
        (["--init-from", "lab/none"], "no repo lab/none"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(lmlab, corpus_file, flags, message):
    Path("empty.txt").touch()
    Path("short.txt").write_text("Too short.")
    error = lmlab.error("pretrain", *SMALL_FLAGS, *([] if "--corpus" in flags else ["--corpus", corpus_file]), *flags)
    assert message in error
    assert error.count("\n") <= 2
    assert not list(Path().glob("runs/*"))


def test_a_run_that_diverges_stops_with_an_error(corpus_file):
    with pytest.raises(UserError, match="diverged"):
        small_run(corpus_file, out="run", set={"train.lr": 1e6, "train.embedding_lr": 1e3})
    assert not Path("run/model").exists()


def test_the_model_kept_is_the_best_on_validation():
    corpus = {"train": [prose(0, 40)], "validation": documents(5)[1:], "test": ["Ab"]}
    memorise = {
        "train.steps": 150,
        "train.checks": 10,
        "train.dropout": 0,
        "train.weight_decay": 0,
        "train.embedding_weight_decay": 0,
    }
    result = small_run(corpus, tokenizer="char", out="run", push=False, set=memorise)
    best = min(result["checks"], key=lambda check: check["validation_nll"])
    assert 0 < result["kept_step"] == best["step"] < 150
    [again] = score("run", corpus=corpus, split="validation", stride=16)
    assert again["bits_per_byte"] == pytest.approx(best["validation_bits_per_byte"], rel=0.03)
    unchecked = [Check(step=n, validation_nll=None, validation_bits_per_byte=None, samples=["a"]) for n in (0, 5)]
    assert Progress(step=5, seconds=1, checks=unchecked).kept.step == 5


def test_a_small_corpus_gets_fewer_steps_smaller_batches_and_more_regularisation():
    def plan(texts):
        settings = load_settings("default", {"tokenizer": "byte", "reference": "byte"})
        return plan_budget(settings, load_data(settings, texts), lambda draft: draft.flops_per_step / 2e11)

    small, large = plan(documents(50)), plan(documents(1000, 500))
    assert small.steps < large.steps
    assert small.settings.train.batch_rows < large.settings.train.batch_rows
    assert small.settings.train.embedding_weight_decay > large.settings.train.embedding_weight_decay
    assert small.settings.train.weight_decay > large.settings.train.weight_decay


def test_no_split_adamw_padding_and_minutes(corpus_file):
    changes = {"train.optimizer": "adamw", "train.packing": "pad", "train.steps": None, "train.minutes": 0.002}
    result = small_run(corpus_file, tokenizer="char", split=False, out="run", set=changes)
    assert (result["test"], result["kept_step"]) == (None, result["steps"])
    assert load_settings("run/config.yaml").train.steps == result["steps"]
    assert result["waste"] == {"padding": 0, "truncated": 1 - 160 * 16 / sum(len(text) + 1 for text in documents())}


def test_pairs_turn_a_base_model_into_one_that_answers(trained, lmlab):
    rows = [{"prompt": f"{word}?", "continuation": " yes"} for word in VOCABULARY[:100]]
    flags = ["--init-from", trained, "--pairs", write_jsonl(Path("qa.jsonl"), rows), "--out", "qa"]
    result = lmlab.json("pretrain", "--config", "tiny", "--steps", 150, *flags)
    assert result["test"]["bytes"] == 4 * result["corpus"]["splits"]["test"]["documents"]
    assert result["checks"][-1]["loss"] < 0.5  # far below the cost of the prompts, which are not trained on
    [answer] = lmlab.json("generate", "qa", f"{VOCABULARY[200]}?", "--greedy")
    assert (answer["text"], answer["stop"]) == (" yes", "end marker")
    assert lmlab.json("score", "qa", "--pairs", "qa.jsonl")[0]["overlap"]["mostly_copied"] > 70
    assert lmlab.json(*shlex.split(result["command"])[1:], "--out", "qa")["test"] == result["test"]


def test_a_continued_model_starts_where_its_base_ended(trained, corpus_file):
    shutil.copytree(trained / "model", "base")
    result = small_run(corpus_file, init_from="base", push=False)
    shutil.copy(trained / "checkpoints/step-10/model.safetensors", "base")
    with pytest.raises(UserError, match="the base fingerprint was"):
        small_run(corpus_file, init_from="base")
    assert result["checks"][0]["validation_nll"] == read_run(trained)["validation_nll"]


def test_a_failed_push_leaves_the_run_whole_and_can_be_repeated(corpus_file):
    Hub().root.write_text("not a folder")
    with pytest.raises(UserError, match="The run is whole in run"):
        small_run(corpus_file, out="run")
    assert json.loads(Path("run/result.json").read_text())["hub_id"] is None
    Hub().root.unlink()
    assert small_run(corpus_file, out="run")["hub_id"] == small_run(corpus_file, out="run")["hub_id"]
    assert len(list(Hub().repos()[0].log())) == 5


def test_report_to_reaches_trainer(corpus_file, monkeypatch):
    from transformers import TrainerCallback
    from transformers.integrations import integration_utils

    logs = []

    class Recorder(TrainerCallback):
        def on_log(self, args, state, control, **named):
            logs.append(named["logs"] | {"run": args.run_name})

    monkeypatch.setitem(integration_utils.INTEGRATION_TO_CALLBACK, "tensorboard", Recorder)
    small_run(corpus_file, out="off", push=False)
    assert not logs
    small_run(corpus_file, out="on", push=False, set={"train.report_to": "tensorboard"})
    assert (logs[0]["loss"] > 0, logs[0]["run"]) == (True, "on")


def test_a_quick_check_on_a_list_equals_the_score_of_validation():
    run = small_run(VOCABULARY, tokenizer="char", out="run", push=False)
    kept = next(check for check in run["checks"] if check["step"] == run["kept_step"])
    [found] = score("run", split="validation")
    assert kept["validation_bits_per_byte"] == pytest.approx(found["bits_per_byte"], rel=2e-3)

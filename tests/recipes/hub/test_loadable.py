import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from lmlab.recipes.count import count
from lmlab.recipes.hub.store import Hub, verify
from lmlab.recipes.load import load_model
from lmlab.tokenizer.load import load_tokenizer

SHARD = "model-00002-of-00002.safetensors"


@pytest.fixture(scope="module")
def whole(tmp_path_factory, trained, corpus_file):
    """One folder of each form."""
    root = tmp_path_factory.mktemp("whole")
    shutil.copytree(trained / "model", root / "gpt2")
    count(corpus_file, order=2, tokenizer="bpe:400", out=root / "run")
    (root / "run/model").rename(root / "counts")
    network, tokenizer = AutoModelForCausalLM.from_pretrained(root / "gpt2"), load_tokenizer(root / "gpt2")
    for name in ("tokenizer", "sharded", "pickled", "llama"):
        tokenizer.save(root / name)
    network.save_pretrained(root / "sharded", max_shard_size="60KB")
    network.config.save_pretrained(root / "pickled")
    torch.save(network.state_dict(), root / "pickled/pytorch_model.bin")
    network.save_pretrained(root / "older")
    tokenizer.backend.model.save(str(root / "older"))
    llama = LlamaConfig(
        vocab_size=tokenizer.size, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    AutoModelForCausalLM.from_config(llama, dtype=torch.bfloat16).save_pretrained(root / "llama")
    return root


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def zero(path):
    path.write_bytes(path.read_bytes()[:-1000] + bytes(1000))


def ignore(path):
    path.with_name(".gitignore").write_text(path.name)


def setting(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("form", ["gpt2", "counts", "sharded", "pickled", "older", "llama", "tokenizer"])
def test_what_loads_is_pushed(lmlab, whole, form):
    lmlab("hub", "push", whole / form, "lab/m", *["--with-text"] * (form == "counts"))
    assert verify(Hub().repo("lab/m")) == []
    assert AutoTokenizer.from_pretrained(Hub().repo("lab/m").snapshot())
    assert form == "tokenizer" or load_model("lab/m")


@pytest.mark.parametrize(
    ("file", "harm"),
    [
        *(
            (file, harm)
            for file in (
                *("gpt2/model.safetensors", "gpt2/config.json", "gpt2/tokenizer.json", "gpt2/tokenizer_config.json"),
                *("counts/ngram.json", "counts/stream.safetensors", "counts/tokenizer.json", f"sharded/{SHARD}"),
            )
            for harm in (cut, Path.unlink, ignore)
        ),
        *((file, zero) for file in ("gpt2/model.safetensors", "counts/stream.safetensors")),
        *(("gpt2/config.json", setting(**{key: 4})) for key in ("n_embd", "n_layer", "n_positions", "vocab_size")),
        ("gpt2/config.json", setting(n_layer=0)),
        ("gpt2/config.json", setting(n_head=5)),
        ("gpt2/config.json", setting(model_type=None)),
        ("gpt2/reference/tokenizer.json", cut),
        ("counts/ngram.json", setting(settings={"order": 0})),
        ("llama/config.json", setting(vocab_size=4)),
        ("llama/model.safetensors", cut),
        ("older/merges.txt", Path.unlink),
        ("older/vocab.json", cut),
        ("pickled/pytorch_model.bin", cut),
        ("sharded/model.safetensors.index.json", cut),
        ("tokenizer/tokenizer.json", cut),
    ],
)
def test_what_would_not_load_is_refused_by_name(lmlab, whole, file, harm):
    form, _, name = file.partition("/")
    shutil.copytree(whole / form, "m")
    harm(Path("m", name))
    error = lmlab.error("hub", "push", "m", "lab/m", *["--with-text"] * Path("m/ngram.json").exists())
    assert name in error
    assert len(error.splitlines()) == 1
    assert not Hub().root.exists()


def test_a_snapshot_with_no_weights_stops_the_push_of_its_run(lmlab, trained):
    shutil.copytree(trained, "run")
    Path("run/checkpoints/step-10/model.safetensors").unlink()
    error = lmlab.error("hub", "push", "run")
    assert "step-10" in error
    assert "model.safetensors" in error
    assert not Hub().root.exists()


@pytest.mark.parametrize("title", ["The kept model", "Snapshot step-10", "Push m", "My own message"])
def test_verify_reports_what_was_pushed_unchecked(lmlab, whole, title):
    shutil.copytree(whole / "gpt2", "m")
    cut(Path("m/model.safetensors"))
    with Hub().repo("lab/m").changing(create=True) as change:
        change.commit({path.name: change.store(path) for path in Path("m").glob("*.*")}, title)
    status, out, err = lmlab.run("hub", "verify")
    assert (status, "model.safetensors" in out, "hub rm" in err) == (1, True, True)


def test_verify_passes_a_model_that_came_one_file_at_a_time(whole):
    files = {}
    with Hub().repo("lab/m").changing(create=True) as change:
        for path in sorted((whole / "gpt2").glob("*.*")):
            files = files | {path.name: change.store(path)}
            change.commit(files, "Push model using huggingface_hub.")
    assert verify(Hub().repo("lab/m")) == []

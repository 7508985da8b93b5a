"""What users do with stock clients. The server test runs this in a process of its own, with HF_ENDPOINT set."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi, errors
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments, pipeline

folder, repo = sys.argv[1:]
api = HfApi()
model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
original = model.lm_head.weight.detach().clone()

tokenizer.push_to_hub(repo)
first = model.push_to_hub(repo).oid
api.create_tag(repo, tag="v1")
model.lm_head.weight.data += 1
model.push_to_hub(repo, revision="exp/a", max_shard_size="40KB")
model.push_to_hub(repo)
for revision, shift in (("v1", 0), (first, 0), ("main", 1)):
    assert AutoModelForCausalLM.from_pretrained(repo, revision=revision).lm_head.weight.equal(original + shift)
assert AutoTokenizer.from_pretrained(repo, revision="exp/a")("a  漢") == tokenizer("a  漢")
assert "model.safetensors.index.json" in api.list_repo_files(repo, revision="exp/a")
api.delete_file("model.safetensors", repo, revision="exp/a")
assert AutoModelForCausalLM.from_pretrained(repo, revision="exp/a").lm_head.weight.equal(original + 1)
assert pipeline(model=repo)("Ab")[0]["generated_text"].startswith("Ab")

rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 4
arguments = TrainingArguments(
    "out", max_steps=2, save_steps=1, push_to_hub=True, hub_model_id=f"{repo}-t", use_cpu=True
)
Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).push_to_hub()
assert AutoModelForCausalLM.from_pretrained(f"{repo}-t").lm_head.weight.equal(model.lm_head.weight)
assert "training_args.bin" not in api.list_repo_files(f"{repo}-t")

assert api.whoami()["name"] == "lab"
with pytest.raises(errors.HfHubHTTPError, match="409"):
    api.create_repo(repo)
with pytest.raises(errors.HfHubHTTPError, match="409"):
    api.create_tag(repo, tag="v1")
with pytest.raises(errors.HfHubHTTPError, match="412"):
    api.upload_file(path_or_fileobj=b"x", path_in_repo="x", repo_id=repo, parent_commit=first)
api.upload_file(
    path_or_fileobj=b"xin ch\xc3\xa0o", path_in_repo="notes/việt 100%.txt", repo_id=repo, commit_message="Greet"
)
assert api.list_repo_commits(repo)[0].title == "Greet"
assert Path(api.snapshot_download(repo), "notes/việt 100%.txt").read_bytes() == b"xin ch\xc3\xa0o"
assert [entry.path for entry in api.list_repo_tree(repo, "notes")] == ["notes/việt 100%.txt"]
refs = api.list_repo_refs(repo)
assert ({ref.name for ref in refs.branches}, [ref.target_commit for ref in refs.tags]) == ({"main", "exp/a"}, [first])
assert [found.id for found in api.list_models(search=repo)] == [repo, f"{repo}-t"]
api.delete_folder("notes", repo)
api.delete_branch(repo, branch="exp/a")
assert not api.revision_exists(repo, "exp/a")
assert not api.file_exists(repo, "notes/việt 100%.txt")

alone = f"{repo.partition('/')[2]}-alone"
tokenizer.push_to_hub(alone, private=True)
model.push_to_hub(alone, revision="refs/heads/main")
assert AutoModelForCausalLM.from_pretrained(alone).lm_head.weight.equal(model.lm_head.weight)
assert not api.repo_exists(alone, token=False)
with pytest.raises(errors.RepositoryNotFoundError, match="does not serve"):
    api.hf_hub_download(repo, "config.json", repo_type="dataset")

hf = Path(sys.executable).with_name("hf")
subprocess.run([hf, "upload", f"{repo}-c", folder], check=True)
subprocess.run([hf, "download", f"{repo}-c", "--local-dir", "down"], check=True)
assert Path("down/model.safetensors").read_bytes() == Path(folder, "model.safetensors").read_bytes()
api.delete_repo(f"{repo}-c")
assert not api.repo_exists(f"{repo}-c")

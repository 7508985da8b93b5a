import errno
import io
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub import scan_cache_dir, snapshot_download

from lmlab.configs import system
from lmlab.configs.errors import UserError
from lmlab.recipes.count import count
from lmlab.recipes.hub.names import HubError, check_path
from lmlab.recipes.hub.publish import publish, push
from lmlab.recipes.hub.store import Hub, verify
from lmlab.recipes.load import load_model
from lmlab.tokenizer.spec import Spec
from lmlab.tokenizer.train import train_tokenizer


def folder(name, **files):
    Path(name, "sub").mkdir(parents=True)
    train_tokenizer(Spec("byte", 257), []).save(Path(name))
    for path, content in ({"config.yaml": "", "sub/x": "same"} | files).items():
        Path(name, path).write_text(content)
    return Path(name)


def stock_read(revision, path):
    return Path(
        snapshot_download("lab/m", revision=revision, cache_dir=Hub().root, local_files_only=True), path
    ).read_text()


def test_stock_clients_read_every_revision_and_find_nothing_to_prune():
    commits = [
        push(Hub(), folder(f"v{n}", w=str(n), **{"training_args.bin": "x", ".env": "x"}), "lab/m", tag="v0" * (n == 0))
        for n in range(3)
    ]
    assert [stock_read(revision, "w") for revision in ("v0", commits[1]["id"], "main")] == ["0", "1", "2"]
    assert set(commits[0]["files"]) == {"tokenizer.json", "tokenizer_config.json", "config.yaml", "sub/x", "w"}
    scan = scan_cache_dir(Hub().root)
    assert not scan.warnings
    assert [bool(revision.refs) for repo in scan.repos for revision in repo.revisions] == [True] * 4


def test_content_is_stored_once_even_across_repos():
    for repo in ("lab/m", "lab/n"):
        for version in "ab":
            push(Hub(), folder(repo[-1] + version, w=version), repo)
    assert len({path.stat().st_ino for path in Hub().root.glob("*/blobs/*")}) == 6
    Hub().delete("lab/m")
    assert verify(Hub().repo("lab/n")) == []


def test_a_push_leaves_out_what_the_folder_ignores():
    source = folder("a", **{".gitignore": "*.key\nsub/\n!public.key\n", "my.key": "x", "public.key": "x"})
    files = push(Hub(), source, "lab/m")["files"]
    assert set(files) == {"tokenizer.json", "tokenizer_config.json", "config.yaml", "public.key"}


def test_the_commands_take_a_name_with_no_owner_and_a_full_ref(lmlab):
    lmlab("hub", "push", folder("a"), "m", "--tag", "v1")
    assert "main, v1" in lmlab("hub", "log", "m@refs/tags/v1")
    lmlab("hub", "rm", "m", "--yes")
    assert not Hub().repos()


@pytest.fixture
def windows(monkeypatch):
    """No symbolic links, and a read-only file cannot be deleted."""
    unlink = os.unlink

    def refusing(path, *, dir_fd=None):
        if not os.lstat(path, dir_fd=dir_fd).st_mode & 0o200:
            raise PermissionError(errno.EACCES, "Access is denied")
        unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(system, "IS_WINDOWS", True)
    monkeypatch.setattr(os, "unlink", refusing)
    monkeypatch.setattr(os, "symlink", Mock(side_effect=OSError("A required privilege is not held")))


@pytest.mark.parametrize("left_by_a_failed_rm", [False, True])
def test_windows_deletes_a_repo_and_its_twins_stay_read_only(windows, left_by_a_failed_rm):
    source, doomed, twin = folder("a"), Hub().repo("lab/m"), Hub().repo("lab/n")
    for repo in (doomed, twin):
        push(Hub(), source, repo.id)
    if left_by_a_failed_rm:
        doomed.folder.rename(doomed.scratch / ".old.partial")
    else:
        Hub().delete(doomed.id)
    push(Hub(), source, doomed.id)
    assert not list(doomed.scratch.glob(".*"))
    assert {blob.stat().st_mode & 0o222 for blob in twin.folder.glob("blobs/*")} == {0}
    assert verify(doomed) == verify(twin) == []


def test_windows_repairs_a_blob_and_the_hard_links_to_it(windows):
    source, repo = folder("a", w="whole"), Hub().repo("lab/m")
    blob = repo.blob(push(Hub(), source, repo.id)["files"]["w"])
    blob.chmod(0o644)
    blob.write_text("damaged")
    blob.chmod(0o444)
    push(Hub(), source, repo.id)
    assert (verify(repo), stock_read("main", "w"), blob.stat().st_mode & 0o222) == ([], "whole", 0)


def test_a_disk_that_ignores_letter_case_has_one_repo_for_both_spellings(monkeypatch):
    push(Hub(), folder("a", w="a"), "lab/m")
    exists = Path.exists
    monkeypatch.setattr(Path, "exists", lambda path, **how: path.name == "models--lab--M" or exists(path, **how))
    push(Hub(), folder("b", w="b"), "lab/M")
    assert (stock_read("main", "w"), verify(Hub().repo("lab/m"))) == ("b", [])


def test_windows_refuses_names_that_no_file_can_have(windows):
    source = folder("a")
    push(Hub(), source, "lab/m", tag="auxiliary")
    for tag in ("aux", "v1/NUL.2"):
        with pytest.raises(HubError, match="Windows"):
            push(Hub(), source, "lab/m", tag=tag)
    for path in ("why?.txt", "con/a", "a./b"):
        with pytest.raises(HubError, match="Windows"):
            check_path(path)
    assert list(Hub().repo("lab/m").refs()["tags"]) == ["auxiliary"]


def test_a_tag_never_moves():
    push(Hub(), folder("a", w="a"), "lab/m", tag="v1")
    with pytest.raises(HubError, match="never moves"):
        push(Hub(), folder("b", w="b"), "lab/m", tag="v1")
    assert stock_read("main", "w") == "a"
    push(Hub(), Path("b"), "lab/m")
    with Hub().repo("lab/m").changing() as change:
        change.delete_ref("tags", "v1")
    with pytest.raises(HubError, match="never moves"):
        push(Hub(), Path("b"), "lab/m", tag="v1")


def test_another_experiment_of_the_same_name_gets_its_own_repo():
    runs = [folder(name, **{"w.safetensors": name}) for name in "ab"]
    first, second = (publish(Hub(), "m", run, {"step-1": run}) for run in runs)
    assert first == "lab/m" != second
    assert [publish(Hub(), "m", run, {"step-1": run}) for run in runs] == [first, second]
    assert stock_read("step-1", "w.safetensors") == "a"


def test_a_full_disk_at_any_write_leaves_earlier_revisions_whole(monkeypatch):
    push(Hub(), folder("old", w="old"), "lab/m", tag="old")
    new, fsync = folder("new", w="new"), os.fsync
    for room in range(99):
        writes = iter(range(room))

        def failing(descriptor, writes=writes):
            if next(writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", failing)
        try:
            push(Hub(), new, "lab/m", tag="new")
            break
        except OSError:
            assert stock_read("old", "w") == stock_read("main", "w").replace("new", "old") == "old"
            assert all("out of date" in problem for problem in verify(Hub().repo("lab/m")))
    assert room > 2
    assert (stock_read("new", "w"), verify(Hub().repo("lab/m"))) == ("new", [])


def test_concurrent_writers_lose_no_commit():
    folders = [folder(f"v{n}", w=str(n)) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda each: push(Hub(), each, "lab/m")["id"], folders))
    assert set(made) == {commit["id"] for commit in Hub().repo("lab/m").log() if commit["parent"]}
    assert len(set(made)) == 16


def test_the_commands(lmlab, trained, corpus_file, monkeypatch):
    counted = count(corpus_file, order=2)
    lmlab("tokenizer", "train", "char", "--corpus", corpus_file, "--out", "chars")
    for source, repo in ((trained, "gpt"), (counted["folder"], "lab/counts"), ("chars", "me/chars")):
        lmlab("hub", "push", source, repo, *["--with-text"] * (repo == "lab/counts"))
    listed = {repo["id"]: (repo["kind"], repo["bits_per_byte"]) for repo in lmlab.json("hub", "list")}
    assert listed["lab/counts"] == ("count model", counted["test"]["bits_per_byte"])
    assert listed["me/chars"] == ("tokenizer", None)
    assert f"{listed['lab/gpt'][1]:.3f}" in lmlab("hub", "list")
    lmlab("hub", "tag", "lab/gpt", "v1")
    assert "main, v1" in lmlab("hub", "log", "lab/gpt")
    lmlab("hub", "pull", "lab/gpt@v1")
    assert len({score["nll"] for score in lmlab.json("score", trained, "lab/gpt@v1", "gpt-v1")}) == 1
    assert lmlab.json("next", "lab/counts", "Ab")["candidates"]
    assert len(lmlab.json("tokenizer", "show", "Ab", "--tokenizers", "me/chars")[0]["tokens"]) == 2

    blob = (Hub().repo("lab/gpt").snapshot() / "model.safetensors").resolve()
    blob.chmod(0o644)
    blob.write_bytes(blob.read_bytes()[::-1])
    status, out, _ = lmlab.run("hub", "verify")
    assert (status, out.count("model.safetensors")) == (1, 1)
    assert "damaged" in lmlab.error("hub", "pull", "lab/gpt")
    lmlab("hub", "push", trained, "gpt")
    assert "is right" in lmlab("hub", "verify")

    for answer, remains in (("", True), ("y\n", False)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        lmlab.run("hub", "rm", "lab/gpt")
        assert Hub().has("lab/gpt") == remains


def test_runs_pushed_by_hand_never_share_a_repo(lmlab, trained):
    first = lmlab.json("hub", "push", trained)["hub_id"]
    assert "step-10" in Hub().repo(first).refs()["tags"]
    assert lmlab.json("hub", "push", trained / "model")["hub_id"] == first
    assert lmlab.json("hub", "push", trained / "checkpoints/step-10")["hub_id"] != first


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


def test_loading_runs_no_code_and_no_pickle(trained):
    for name in ("pickled", "coded"):
        shutil.copytree(trained / "model", name)
    Path("pickled/model.safetensors").unlink()
    Path("pickled/pytorch_model.bin").write_bytes(pickle.dumps(Trap(), protocol=2))
    Path("coded/trap.py").write_text(f"open({str(Path('sprung').absolute())!r}, 'w')")
    Path("coded/config.json").write_text(
        '{"model_type": "x", "auto_map": {"AutoConfig": "trap.C", "AutoModelForCausalLM": "trap.M"}}'
    )
    for name in ("pickled", "coded"):
        with pytest.raises(UserError, match="does not load"):
            load_model(name)
    assert not Path("sprung").exists()

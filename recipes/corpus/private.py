"""What in a folder is not its owner's text: keys, other people's packages, and lmlab's own output."""

import re
from collections.abc import Collection, Container
from functools import cache
from typing import Any

from .readers.files import File

EXPORT_MARK = '{ \t"id": '  # opens an export: to JSON it is only white space
MODELFILE_MARK = "# Written by lmlab export."

_KEY_FILE = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_\w+)?(\.\w+)?|authorized_keys|known_hosts|htpasswd|shadow|_netrc|wp-config\.php"
    r"|.*\.(pem|key|ppk|p8|p12|pfx|jks|keystore|kdbx|ovpn|env|tfstate|tfvars|kubeconfig)|kubeconfig|kaggle\.json"
    r"|(client_secret|service[-_]?account).*\.json|tokens?\.(json|pickle)|(\w+[-_ ])?api[-_ ]?keys?(\.\w+)?"
    r"|(.*[-_. ])?(credentials?|secrets?|passwords?)(\.(json|ya?ml|toml|ini|cfg|conf|csv|xml|properties))?"
    r"|(credentials?|secrets?|passwords?)\.(txt|py)"
)
_KEYS = "|".join(
    (
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-1",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}|\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.",
        r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[abprs]-|[sr]k_(?:live|test)_|sk-)[\w-]*?[A-Za-z0-9]{20}",
        r"\b[a-z+]+://[\w.-]+:[^\s:/@{}<>$]{3,}@\w",  # a password in an address
    )
)
_KEY_NAME = r"(?i:password|passwd|secret|(?:api|access|secret|private)[-_]?key|(?:api|auth|access|bot|hf)[-_]?token)"
_ASSIGNED_KEY = (
    rf"""{_KEY_NAME}["']? *[:=] *["'][\w+/=.@!#%^&*-]{{6,}}["']"""
    rf"|(?m:^[ \t]*(?:export )?[\w.]*{_KEY_NAME} *[:=] *[\w+/=@!#%^&*-]*[0-9!@#%^&*][\w+/=@!#%^&*-]*[ \t]*$)"
)
_PACKAGES = re.compile(
    r"node_modules|bower_components|jspm_packages|(site|dist)-packages|__pycache__|__pypackages__|__MACOSX|v(irtual)?env"
    r"|_?vendor(ed)?|third[-_]?party|Pods|.*\.(egg|dist)-info"
)
_MARKS_OF_ENVIRONMENTS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
_MARKS_OF_OUTPUT = {"lmlab.json", "ngram.json", "tokenizer_config.json"}
_MODEL_FILES = {*_MARKS_OF_OUTPUT, "tokenizer.json"}
# An ARPA file, what lmlab prints, and what it prints under --json.
_OUTPUT = re.compile(
    r"\A\s*\\data\\\nngram |^Read \d.*\nOne document is |^ +\"(?:fingerprint|reference)\": \"[0-9a-f]{12}\"",
    re.MULTILINE,
)

_EXPORTED_ROW = re.compile(r'\{"id": "([^"§#:]+)[^"]*", "text": ')


@cache
def _key_pattern() -> Any:
    import re2  # many times faster than `re` on a pattern with so many branches

    return re2.compile(f"{_KEYS}|{_ASSIGNED_KEY}".encode())


def holds_a_key(text: str) -> bool:
    return _key_pattern().search(text.encode(errors="replace")) is not None


def is_key_file(name: str) -> bool:
    return bool(_KEY_FILE.fullmatch(name.lower()))


def is_environment(name: str, contents: Collection[str]) -> bool:
    return bool(_PACKAGES.fullmatch(name)) or not _MARKS_OF_ENVIRONMENTS.isdisjoint(contents)


def is_output_folder(name: str, contents: Collection[str]) -> bool:
    """A run, a model, a tokenizer, or a repo of a hub."""
    return name.startswith("models--") or not _MARKS_OF_OUTPUT.isdisjoint(contents)


def is_output_file(name: str, opening: str) -> bool:
    is_modelfile = name.endswith("Modelfile") and MODELFILE_MARK in opening
    return name in _MODEL_FILES or name.endswith(".gguf") or is_modelfile or bool(_OUTPUT.search(opening[:4000]))


def is_export(file: File, opening: str, corpus_files: Container[str]) -> bool:
    """One with no mark is known by its first row, which is named after a file of the same corpus."""
    name = file.name.rpartition("/")[2]
    first = _EXPORTED_ROW.match(opening) if name in ("train.jsonl", "validation.jsonl", "test.jsonl") else None
    return opening.startswith(EXPORT_MARK) or bool(first and first[1] != name and first[1] in corpus_files)

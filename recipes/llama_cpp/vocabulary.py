"""A tokenizer in GGUF. llama.cpp has its own code for cutting text, so only what that cuts alike is written."""

import json

from gguf import GGUFWriter, TokenType

from lmlab.configs.errors import UserError
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.spec import KINDS

# llama.cpp's names for the patterns that it has built in.
PATTERNS = {"deepseek-v3": "deepseek-v3", "gpt2": "gpt-2", "qwen3.5": "qwen35", "cl100k": "dbrx"}
_NEVER_MERGED = "\ue000 \ue001"  # llama.cpp wants at least one merge
_ITS_SPACE = "▁"


def require_exact(tokenizer: Tokenizer) -> None:
    spec = tokenizer.spec
    if not spec:
        reason = (
            None if _is_gpt2s(tokenizer) else "lmlab did not train it, and cannot tell how llama.cpp would cut text"
        )
    elif spec.options:
        reason = f"llama.cpp has nothing like +{spec.options[0]}"
    elif spec.kind not in ("bpe", "char", "byte"):
        reason = f"llama.cpp would cut text differently from {spec.kind}"
    elif spec.kind == "bpe" and not _pattern(tokenizer):
        reason = f"llama.cpp does not have its pattern ({spec.pattern}), only {', '.join(PATTERNS)}"
    else:
        reason = None
    if reason:
        raise UserError(f"The tokenizer cannot be exported: {reason}. Train with --tokenizer bpe, char or byte.")


def _is_gpt2s(tokenizer: Tokenizer) -> bool:
    """Byte-level BPE under GPT-2's own pattern, and nothing else."""
    whole = json.loads(tokenizer.backend.to_str())
    cuts, model = whole["pre_tokenizer"] or {}, whole["model"]
    extras = ("dropout", "ignore_merges", "continuing_subword_prefix", "end_of_word_suffix")
    return (
        (model["type"], cuts.get("type"), cuts.get("use_regex")) == ("BPE", "ByteLevel", True)
        and not (whole["normalizer"] or cuts["add_prefix_space"] or any(map(model.get, extras)))
        and all(token["special"] for token in whole["added_tokens"])
    )


def _pattern(tokenizer: Tokenizer) -> str | None:
    return PATTERNS.get(tokenizer.spec.pattern or str(KINDS["bpe"].pattern) if tokenizer.spec else "gpt2")


def write_vocabulary(writer: GGUFWriter, tokenizer: Tokenizer, rows: int) -> None:
    """`rows` is how many the model has, which may be more than there are tokens."""
    special = tokenizer.backend.get_added_tokens_decoder()

    def entry(token_id: int) -> tuple[str, TokenType]:
        if (token := tokenizer.backend.id_to_token(token_id)) is None:
            return f"[PAD{token_id}]", TokenType.UNUSED
        if token_id in special:
            return token, TokenType.CONTROL
        return _spelled(tokenizer.pieces[token_id]) if tokenizer.spells else (token, TokenType.NORMAL)

    tokens, types = zip(*map(entry, range(rows)), strict=True)
    if tokenizer.spells:  # SentencePiece's form, in which a character that is not there falls back to its bytes
        writer.add_tokenizer_model("llama")
        writer.add_add_space_prefix(False)
        writer.add_unk_token_id(tokenizer.end_id)
    else:
        merges = json.loads(tokenizer.backend.to_str())["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(str(_pattern(tokenizer)))
        writer.add_token_merges([" ".join(merge) for merge in merges] or [_NEVER_MERGED])
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(tokenizer.end_id)
    writer.add_eos_token_id(tokenizer.end_id)
    writer.add_add_bos_token(True)


def _spelled(piece: bytes) -> tuple[str, TokenType]:
    """That form turns a space into ▁, but finds user-defined tokens before it does."""
    if piece in (b" ", _ITS_SPACE.encode()):
        return piece.decode(), TokenType.USER_DEFINED
    return (f"<0x{piece[0]:02X}>", TokenType.BYTE) if len(piece) == 1 else (piece.decode(), TokenType.NORMAL)

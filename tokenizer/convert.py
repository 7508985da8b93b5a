"""SentencePiece and tiktoken files, as `tokenizers` pipelines that give the same ids."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path

import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers

from .patterns import TO_BYTES, in_turn, isolating, regular_expressions
from .spec import TokenizerError

_TIKTOKEN_LINES = re.compile(rb"(\xef\xbb\xbf)?([A-Za-z0-9+/]+=* \d+\r?\n){3}")
# Byte-level vocabularies write the visible Latin-1 bytes as themselves, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + rank): byte for rank, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}


def require_no_tiktoken(file: Path) -> None:
    with file.open("rb") as opened:
        if _TIKTOKEN_LINES.match(opened.read(1000)):
            raise TokenizerError(
                f"{file.name} is a tiktoken file, which does not say how text is cut into words. Name a YAML file "
                f"with two lines instead: `file: {file.name}` and `pattern: cl100k` (or gpt2, o200k, an expression)."
            )


def _merges(ranks: Mapping[str, float]) -> list[tuple[str, str]]:
    """Both libraries join whichever two neighbours give the token of the lowest rank."""
    pairs = (
        (token[:cut], token[cut:]) for token in sorted(ranks, key=ranks.__getitem__) for cut in range(1, len(token))
    )
    return [(left, right) for left, right in pairs if left in ranks and right in ranks]


def from_tiktoken(file: Path, pattern: str) -> tokenizers.Tokenizer:
    letters = {byte: letter for letter, byte in BYTE_OF.items()}
    lines = (line.split() for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip())
    ranks = {base64.b64decode(token).decode("latin-1").translate(letters): int(rank) for token, rank in lines}
    # `tokenizers` numbers a special token by the vocabulary's length, so a gap in the ranks has to be filled.
    gaps = {f" unused {rank}": rank for rank in sorted(set(range(max(ranks.values()))) - set(ranks.values()))}
    backend = tokenizers.Tokenizer(models.BPE(ranks | gaps, _merges(ranks), ignore_merges=True))
    backend.pre_tokenizer = in_turn([*isolating(regular_expressions(pattern)), TO_BYTES])
    backend.decoder = decoders.ByteLevel()
    return backend


def from_sentencepiece(file: Path) -> tokenizers.Tokenizer:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    stored = ModelProto.FromString(file.read_bytes())
    trainer, spaces, types = stored.trainer_spec, stored.normalizer_spec, ModelProto.SentencePiece
    if not stored.pieces or trainer.model_type > trainer.BPE or trainer.treat_whitespace_as_suffix:
        raise TokenizerError("lmlab reads SentencePiece's Unigram and BPE models, with the space before the word")
    if trainer.model_type == trainer.UNIGRAM:
        scores = [(piece.piece, piece.score) for piece in stored.pieces]
        backend = tokenizers.Tokenizer(models.Unigram(scores, trainer.unk_id, trainer.byte_fallback))
    else:
        ids = {piece.piece: number for number, piece in enumerate(stored.pieces)}
        merges = _merges({piece.piece: -piece.score for piece in stored.pieces if piece.type == types.NORMAL})
        unknown = stored.pieces[trainer.unk_id].piece
        model = models.BPE(ids, merges, unk_token=unknown, fuse_unk=True, byte_fallback=trainer.byte_fallback)
        backend = tokenizers.Tokenizer(model)
    trimming = [normalizers.Replace(Regex(r"\A +| +\z| (?= )"), "")]
    backend.normalizer = normalizers.Sequence(
        ([normalizers.Precompiled(spaces.precompiled_charsmap)] if spaces.precompiled_charsmap else [])
        + (trimming if spaces.remove_extra_whitespaces else [])
        + ([normalizers.Prepend("▁")] if spaces.add_dummy_prefix else [])
        + [normalizers.Replace(" ", "▁")]
    )
    if own := [re.escape(piece.piece) for piece in stored.pieces if piece.type == types.USER_DEFINED]:
        backend.pre_tokenizer = isolating(["|".join(sorted(own, key=len, reverse=True))])[0]
        if isinstance(backend.model, models.BPE):
            backend.model.ignore_merges = True  # no merge leads to them
    undoing = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*undoing, decoders.Strip(" ", int(spaces.add_dummy_prefix))])
    specials = (piece.piece for piece in stored.pieces if piece.type in (types.CONTROL, types.UNKNOWN))
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in specials])
    return backend

"""Text to ids and back."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import pre_tokenizers, processors

from . import case
from .chat import TEMPLATES, Chat
from .convert import BYTE_OF
from .patterns import PATTERNS, SENTENCE_ENDS, WORD_ENDS, breaking
from .repeats import word_by_word
from .spans import SPAN_CHARACTERS, spans, text_batches
from .spec import KINDS, Spec

Ids = NDArray[np.integer]

END = "<|endoftext|>"
FORMAT = 2
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class Tokenizer:
    """A `tokenizers` pipeline with one end marker. Text that spells a special token stays ordinary text."""

    def __init__(
        self, backend: tokenizers.Tokenizer, spec: Spec | None, end: str = END, unknown: str | None = None
    ) -> None:
        """`spec` is what lmlab trained it by, and None for anyone else's."""
        backend.add_special_tokens([end])
        backend.encode_special_tokens = True
        backend.no_padding()
        backend.no_truncation()
        self.backend, self.spec, self.end, self._unknown = backend, spec, end, unknown
        self.kind = spec.kind if spec else "existing"
        vocabulary = backend.get_vocab()
        self.size: int = max(vocabulary.values()) + 1
        self.end_id: int = vocabulary[end]
        self.stop_ids = {self.end_id}  # of generation
        self.chat: Chat | None = None  # of the model that it was loaded with
        self.unknown_id: int | None = None if unknown is None else vocabulary.get(unknown)
        self.lossy = spec is not None and not KINDS[spec.kind].is_lossless
        self.spells = self.kind in ("char", "byte")  # no token is longer than a character
        self.marks_case = spec is not None and "case" in spec.options

    def __repr__(self) -> str:
        return f"<{self.kind} tokenizer of {self.size:,} tokens>"

    def __reduce__(self) -> tuple[type, tuple[object, ...], dict[str, object]]:
        """A pickled backend forgets how it is to treat special tokens, so it is set up again."""
        known: dict[str, object] = {"fingerprint": self.fingerprint, "stop_ids": self.stop_ids}
        return Tokenizer, (self.backend, self.spec, self.end, self._unknown), known

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.backend.to_str() + self.end).encode()).hexdigest()[:12]

    def encode(self, text: str) -> Ids:
        return next(self.encode_all([text]))

    def encode_all(self, texts: Iterable[str]) -> Iterator[Ids]:
        """Encode each text, with no markers, in bounded memory."""
        ends = self._safe_ends
        limit = SPAN_CHARACTERS if ends else 40 * SPAN_CHARACTERS  # a token may be lost at each cut, so make few
        cut = (spans(text, limit, ends or WORD_ENDS) for text in texts)
        behind, ahead = itertools.tee((number, span) for number, some in enumerate(cut) for span in some)
        pieces = (span for _, span in ahead)
        encoded = word_by_word(self._encode_batch, pieces) if ends == WORD_ENDS else self._encode_whole(pieces)
        numbered = zip((number for number, _ in behind), encoded, strict=True)
        for _, parts in itertools.groupby(numbered, key=lambda part: part[0]):
            yield np.concatenate([ids for _, ids in parts])

    @cached_property
    def _safe_ends(self) -> tuple[str, ...]:
        """Where no token reaches across. Of other people's tokenizers and patterns, nothing is known."""
        if not self.spec or not all(token.special for token in self.backend.get_added_tokens_decoder().values()):
            return ()
        if "phrases" in self.spec.options:
            return SENTENCE_ENDS
        return WORD_ENDS if self.spec.pattern in (None, *PATTERNS) else ()

    def _encode_whole(self, texts: Iterable[str]) -> Iterator[Ids]:
        for batch in text_batches(texts):
            for text, ids in zip(batch, self._encode_batch(batch), strict=True):
                if not self.spec and any(self._specials[n] in text for n in self._specials.keys() & ids):
                    ids = self._literal.encode(text, add_special_tokens=False).ids
                yield np.array(ids, dtype=np.int32)

    @cached_property
    def _specials(self) -> dict[int, str]:
        added = self.backend.get_added_tokens_decoder()
        return {token_id: token.content for token_id, token in added.items() if token.special and token.content[1:]}

    @cached_property
    def _literal(self) -> tokenizers.Tokenizer:
        """T5 and its kin have `</s>` in the model itself, which finds it in text. This one cuts such text in two."""
        backend = tokenizers.Tokenizer.from_str(self.backend.to_str())
        backend.encode_special_tokens = True
        steps = [backend.pre_tokenizer, *breaking(self._specials.values())]
        backend.pre_tokenizer = pre_tokenizers.Sequence([step for step in steps if step])
        return backend

    def _encode_batch(self, texts: list[str]) -> Iterator[list[int]]:
        return (encoding.ids for encoding in self.backend.encode_batch_fast(texts, add_special_tokens=False))

    @cached_property
    def pieces(self) -> list[bytes]:
        """The bytes that each id adds to a text. They may be part of a character, or the marker of `+case`."""
        is_spelled = self.kind in ("word", "char")  # ours are that, or byte-level
        byte_level = not is_spelled if self.spec else isinstance(self.backend.decoder, tokenizers.decoders.ByteLevel)
        added = self.backend.get_added_tokens_decoder()

        def piece(token_id: int) -> bytes:
            token: str = self.backend.id_to_token(token_id) or ""
            if self.lossy:
                return f" {token.strip()}".encode()
            if token_id in added:
                return token.encode()
            if byte_level:
                return bytes(BYTE_OF.get(character, 0) for character in token)
            if byte := _BYTE_TOKEN.fullmatch(token):
                return bytes.fromhex(byte[1])
            if is_spelled:
                return token.encode()
            # Decoders treat a text's first token apart, so this reads the second of two.
            once, twice = (self.backend.decode([token_id] * times, skip_special_tokens=False) for times in (1, 2))
            return str(twice[len(once) :]).encode()

        return [piece(token_id) for token_id in range(self.size)]

    def decode(self, ids: Iterable[int]) -> str:
        """Bytes that form no character become U+FFFD; the characters around them are kept."""
        return self.unmarked(b"".join(map(self.pieces.__getitem__, ids)).decode(errors="replace"))

    def marked(self, text: str) -> str:
        """As the pieces spell it."""
        return str(self.backend.normalizer.normalize_str(text)) if self.marks_case else text

    def unmarked(self, text: str) -> str:
        return case.unmarked(text) if self.marks_case else text

    def round_trips(self, text: str, ids: Ids) -> bool:
        if self.lossy:
            return False
        listed = ids.tolist()
        return text == self.decode(listed) or text == str(self.backend.decode(listed, skip_special_tokens=False))

    def is_lossless_on(self, texts: Iterable[str]) -> bool:
        """Those that lmlab trains are so on any text, or on none."""
        if self.spec:
            return not self.lossy
        ours, theirs = itertools.tee(texts)
        return all(map(self.round_trips, ours, self.encode_all(theirs)))

    def save(self, folder: Path, context_tokens: int | None = None, chat: Chat | None = None) -> None:
        """Write a folder that plain `AutoTokenizer` loads, and that gives a model the ids it was trained on."""
        folder.mkdir(parents=True, exist_ok=True)
        backend = tokenizers.Tokenizer.from_str(self.backend.to_str())
        marker = {"id": "start", "ids": [self.end_id], "tokens": [self.end]}
        backend.post_processor = processors.TemplateProcessing("start $A", "start $A start:1 $B:1", [marker])
        (folder / "tokenizer.json").write_text(backend.to_str(pretty=True), encoding="utf-8")
        config = {
            "tokenizer_class": "PreTrainedTokenizerFast",  # or AutoTokenizer would swap in GPT-2's own pipeline
            "bos_token": self.end,
            "eos_token": self.end,
            "pad_token": self.end,
            **({"extra_special_tokens": self.spec.special_tokens} if self.spec and self.spec.special_tokens else {}),
            "padding_side": "left",  # so that each prompt of a batch ends where generation goes on
            **({"model_max_length": context_tokens} if context_tokens else {}),
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
            "lmlab": {
                "format": FORMAT,
                "spec": self.spec and asdict(self.spec),
                "unknown": self._unknown,
                "chat": chat,
            },
        }
        if chat:
            (folder / "chat_template.jinja").write_bytes(TEMPLATES[chat].encode())
        (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")

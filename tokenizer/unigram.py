"""Choose and score a byte-level Unigram vocabulary with SentencePiece's trainer.

Given a list of words, it looks for candidates in what distinct words share, as the `tokenizers` trainer does, and so
misses common words. Here it is handed its candidates.
"""

import io
import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import sentencepiece
import tokenizers
from tokenizers import models, trainers

from .patterns import TO_BYTES
from .repeats import word_by_word

Pipeline = Callable[[models.Model], tokenizers.Tokenizer]


def scored_pieces(
    pipeline: Pipeline, texts: Sequence[str], characters: Sequence[str], size: int, by_word: bool
) -> list[tuple[str, float]]:
    """At most `size` pieces, every byte among them, with their log probabilities.

    `pipeline` cuts text into words. `characters` are those beyond ASCII, the most frequent first.
    """
    words = _word_counts(pipeline(models.BPE()), texts, by_word)
    whole_characters = list(map(_in_bytes, characters))
    rankings = (
        [word for word, count in words.most_common(size) if count > 1],
        _merges(pipeline(models.BPE()), texts, 2 * size + len(characters)),  # more are slower to prune, and no better
        whole_characters,
        [character[:-1] for character in whole_characters],  # with these, a rare character takes two tokens
    )
    candidates: Counter[str] = Counter()
    for ranking in rankings:  # EM needs only a rough start, so Zipf's law stands in for counting
        candidates.update({piece: 10**7 // rank for rank, piece in enumerate(ranking, 1) if len(piece) > 1})
    words.update(sorted(TO_BYTES.alphabet()))  # the trainer keeps the bytes that it sees
    return _prune(candidates, words, size)


def _in_bytes(text: str) -> str:
    return str(TO_BYTES.pre_tokenize_str(text)[0][0])


def _word_counts(pipeline: tokenizers.Tokenizer, texts: Iterable[str], by_word: bool) -> Counter[str]:
    numbers: defaultdict[str, int] = defaultdict(itertools.count().__next__)

    def numbered(stretches: list[str]) -> Iterator[list[int]]:
        normal = map(pipeline.normalizer.normalize_str, stretches) if pipeline.normalizer else stretches
        return ([numbers[word] for word, _ in pipeline.pre_tokenizer.pre_tokenize_str(text)] for text in normal)

    found = word_by_word(numbered, texts) if by_word else (np.array(ids, int) for ids in numbered(list(texts)))
    counts = np.bincount(np.concatenate([np.empty(0, dtype=np.int32), *found]))
    return Counter(dict(zip(map(_in_bytes, numbers), counts.tolist(), strict=True)))


def _merges(bpe: tokenizers.Tokenizer, texts: Iterable[str], size: int) -> list[str]:
    """The parts of words that BPE finds, in its order. Over bytes, it would end many of them inside a character."""
    bpe.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False))
    ranks = bpe.get_vocab()
    return [_in_bytes(piece) for piece in sorted(ranks, key=ranks.__getitem__) if len(piece) > 1]


def _prune(candidates: Mapping[str, int], words: Mapping[str, int], size: int) -> list[tuple[str, float]]:
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        sentencepiece.SentencePieceTrainer.train(
            input=[_write_table(Path(folder, "words"), words)],
            input_format="tsv",
            seed_sentencepieces_file=_write_table(Path(folder, "candidates"), candidates),
            model_writer=model,
            vocab_size=size + 1,  # its first piece is <unk>
            hard_vocab_limit=False,
            bos_id=-1,
            eos_id=-1,
            character_coverage=1,
            max_sentencepiece_length=512,  # the most that it allows
            # The words are already cut, and their characters stand for bytes.
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            split_by_unicode_script=False,
            split_by_number=False,
            num_sub_iterations=1,  # a second EM step before each pruning takes half as long again, and gains nothing
            num_threads=1,  # or the order of its sums would depend on the number
            minloglevel=2,
        )
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    # Rounded, since a long float does not always come back from tokenizer.json as it was.
    return [(trained.id_to_piece(number), round(trained.get_score(number), 4)) for number in range(1, len(trained))]


def _write_table(path: Path, counts: Mapping[str, int]) -> Path:
    path.write_bytes("".join(f"{text}\t{count}\n" for text, count in counts.items()).encode())
    return path

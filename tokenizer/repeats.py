"""Text is mostly the same words again, so work that goes word by word is done once for each distinct one."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from .spans import text_batches

_IN_WIDE_SPACES = (0x80, 0x81, 0x9A, 0xC2)  # the last byte but one, of any white space beyond ASCII
_MOST_REMEMBERED = 1_000_000  # characters of words: the earliest, which include the commonest


def _cut(texts: Sequence[str]) -> tuple[list[str], NDArray[Any], NDArray[np.int64]]:
    """Cut between a word and a space. Returns the distinct words, which stands at each place, and where texts end."""
    encoded = [text.encode() for text in texts]
    data, ends = b"".join(encoded), np.cumsum([len(text) for text in encoded])
    values = np.frombuffer(data, dtype=np.uint8)
    is_cut = np.zeros(len(data) + 1, dtype=bool)
    is_cut[1:-1] = (values[1:] == ord(" ")) & (values[:-1] > ord(" "))
    beyond_ascii = np.flatnonzero(is_cut[1:-1] & (values[:-1] > 0x7F))
    is_cut[beyond_ascii[np.isin(values[beyond_ascii - 1], _IN_WIDE_SPACES)] + 1] = False
    is_cut[0] = is_cut[ends] = True
    cuts = np.flatnonzero(is_cut)
    words = pyarrow.LargeStringArray.from_buffers(len(cuts) - 1, pyarrow.py_buffer(cuts), pyarrow.py_buffer(data))
    numbered = words.dictionary_encode()
    return numbered.dictionary.to_pylist(), np.from_dlpack(numbered.indices), np.searchsorted(cuts, ends)


def distinct_words(texts: Iterable[str]) -> Iterable[str]:
    """Each with the spaces before it."""
    return dict.fromkeys(word for batch in text_batches(texts) for word in _cut(batch)[0])


def word_by_word(
    work: Callable[[list[str]], Iterable[Sequence[int]]], texts: Iterable[str]
) -> Iterator[NDArray[np.int32]]:
    """For each text, the numbers that `work` gives to its words, end to end. A word has the spaces before it."""
    remembered: dict[str, Sequence[int]] = {}
    room = _MOST_REMEMBERED
    for batch in text_batches(texts):
        words, which, ends = _cut(batch)
        new = [word for word in words if word not in remembered]
        fresh = dict(zip(new, work(new), strict=True))
        answers = [fresh[word] if word in fresh else remembered[word] for word in words]
        if room > 0:
            remembered |= fresh
            room -= sum(map(len, new))
        numbers = np.fromiter(itertools.chain.from_iterable(answers), dtype=np.int32)
        lengths = np.fromiter(map(len, answers), dtype=np.int64)
        starts = np.cumulative_sum(lengths[which], include_initial=True)
        shifts = np.cumsum(lengths)[which] - starts[1:]  # from a word's place in the texts to its place in `numbers`
        found = numbers[np.repeat(shifts, lengths[which]) + np.arange(starts[-1])]
        yield from (found[start:stop] for start, stop in itertools.pairwise([0, *starts[ends].tolist()]))

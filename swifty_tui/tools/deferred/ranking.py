"""Keyword search over short documents with weighted fields (BM25F)."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

SATURATION = 1.5  # BM25's k1
LENGTH_PENALTY = 0.5  # BM25's b
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, Han and Hangul
RUN = re.compile(rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)")
CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|(?<![su])s)$")
STOP_WORD = re.compile("an?|and|any|are|as|at|be|by|for|from|in|is|it|of|on|or|that|the|this|to|with")


def terms(text: str) -> Iterator[str]:
    """Yields stemmed words and parts of identifiers, or characters and their pairs in unspaced scripts."""
    for unspaced, word in RUN.findall(unicodedata.normalize("NFKC", text)):
        if unspaced:
            yield from unspaced
            yield from map(str.__add__, unspaced, unspaced[1:])
            continue
        parts = CAMEL_HUMP.split(word)
        for part in [word, *parts] if len(parts) > 1 else parts:
            if not STOP_WORD.fullmatch(lower := part.casefold()):
                yield _stem(lower)


def _compounds(query: str) -> Iterator[str]:
    """Joins neighbouring words, as names do, so that "file system" finds `filesystem`."""
    words = re.findall("[a-z0-9]+", query.casefold())
    return (_stem(first + second) for first, second in pairwise(words))


def _stem(word: str) -> str:
    """Cuts off common endings, so that "cities" matches "city" and "creating" matches "creates"."""
    stem = ENDING.sub("", word)
    return stem if len(stem) < 4 else stem.removesuffix("e").replace("y", "i")


class Index:
    def __init__(self, documents: Sequence[Sequence[str]], weights: Sequence[float]) -> None:
        """Indexes documents that have one text for each of the weights."""
        self._size = len(documents)
        self._postings: defaultdict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
        for field, weight in enumerate(weights):
            counts = [Counter(terms(document[field])) for document in documents]
            mean_length = sum(count.total() for count in counts) / max(self._size, 1) or 1
            for number, count in enumerate(counts):
                scale = weight / (1 - LENGTH_PENALTY + LENGTH_PENALTY * count.total() / mean_length)
                for term, times in count.items():
                    self._postings[term][number] += times * scale

    def search(self, query: str) -> list[int]:
        """Returns the numbers of the documents that match, best first."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term, times in Counter([*terms(query), *_compounds(query)]).items():
            postings = self._postings.get(term)
            if not postings:
                continue
            rarity = math.log(1 + (self._size - len(postings) + 0.5) / (len(postings) + 0.5))
            for number, frequency in postings.items():
                scores[number] += times * rarity * frequency / (frequency + SATURATION)
        return sorted(scores, key=lambda number: (-scores[number], number))

"""Free text as numbers: its size, its main topics, and what its words say about the target.

Words and pairs of words are hashed (Weinberger et al. 2009), so a model holds none of the user's text. Topics are
the leading singular vectors of their tf-idf matrix (Deerwester et al. 1990), and the score is a ridge regression on it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from workbench_plugins.views._lesson import Lesson

READ_CHARACTERS = 2000  # of a cell
CHARACTERS_AT_ONCE = 10_000_000  # and this many are learnt from
MOST_TERMS = 16_000
FEWEST_CELLS = 3  # that have a term. Even its hash would let a guess at a rarer word be confirmed
MOST_COEFFICIENTS = 160_000
MOST_CLASSES = 20
TOPICS = 8
TOPIC_TERMS = 2000
TOPIC_ROWS = 5000
PENALTY = 2.0
# Punctuation parts words. Emoji, and each character of a script without spaces, count as words.
MARKS = r"[\pP\p{Sm}\p{Sk}]+"
LONE_CHARACTERS = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{So}\p{Sc}])"


@dataclass(frozen=True)
class Terms:
    """The words and pairs of words in some cells."""

    hashes: np.ndarray
    rows: np.ndarray  # where each was found
    word_counts: np.ndarray


class Text:
    @property
    def width(self) -> int:
        return 2 + TOPICS + self.line_.shape[1]

    def fit_transform(self, column: pd.Series, lesson: Lesson) -> pd.DataFrame:
        """Training rows are scored out of fold, or they would give their own target away."""
        targets = lesson.targets(MOST_CLASSES)
        untested = lesson.untested()
        features = np.empty((len(column), 2 + TOPICS + targets.shape[1]), np.float32)
        fold_of = np.full(len(column), -1)
        for fold, (_, test) in enumerate(lesson.cv):
            fold_of[test] = fold
        lines: list[np.ndarray] = []
        for rows in rows_in_batches(column, np.random.default_rng(0).permutation(len(column))):
            terms = terms_of(column.iloc[rows])
            if not lines:
                self._fit_terms(terms, min(MOST_TERMS, MOST_COEFFICIENTS // targets.shape[1]))
            X = self._matrix(terms)
            if not lines:
                self._fit_topics(X)
                lines = [_fit_line(X, rows, train, targets, lesson) for train, _ in lesson.cv]
                lines.append(_fit_line(X, rows, rows, targets, lesson))
                self.line_ = lines[-1]
            features[rows, 1:] = self._features(terms, X)
            for fold, line in enumerate(lines[:-1]):
                tested = fold_of[rows] == fold
                features[rows[tested], 2 + TOPICS :] = _scores(X[tested], line)
        if len(untested):
            features[untested, 2 + TOPICS :] = lesson.prior(targets, untested)
        return _named(features, column)

    def transform(self, column: pd.Series) -> pd.DataFrame:
        features = np.empty((len(column), self.width), np.float32)
        for rows in rows_in_batches(column, np.arange(len(column))):
            terms = terms_of(column.iloc[rows])
            features[rows, 1:] = self._features(terms, self._matrix(terms))
        return _named(features, column)

    def _fit_terms(self, terms: Terms, most: int) -> None:
        """Learn the commonest terms, in that order."""
        codes, hashes = pd.factorize(terms.hashes)
        cells = np.bincount(_presence(terms.rows, codes, (len(terms.word_counts), len(hashes))).indices)
        kept = np.argsort(-cells, kind="stable")[: min(most, (cells >= FEWEST_CELLS).sum())]
        self.hashes_ = hashes[kept]
        self.rarities_ = (1 + np.log(len(terms.word_counts) / cells[kept])).astype(np.float16)

    def _fit_topics(self, X: scipy.sparse.csr_array) -> None:
        from sklearn.utils.extmath import randomized_svd

        X = X[:TOPIC_ROWS, :TOPIC_TERMS]
        self.topics_ = np.zeros((X.shape[1], TOPICS), np.float16)
        if X.nnz:
            found = randomized_svd(X, TOPICS, n_iter=3, random_state=0)[2]
            self.topics_[:, : len(found)] = found.T

    def _matrix(self, terms: Terms) -> scipy.sparse.csr_array:
        """Tf-idf, with a term counted once a cell, and rows of unit length."""
        places = pd.Index(self.hashes_).get_indexer(terms.hashes)
        X = _presence(terms.rows[places >= 0], places[places >= 0], (len(terms.word_counts), len(self.hashes_)))
        X.data = self.rarities_.astype(np.float32)[X.indices]
        X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
        return X

    def _features(self, terms: Terms, X: scipy.sparse.csr_array) -> np.ndarray:
        topics = X[:, :TOPIC_TERMS] @ self.topics_.astype(np.float32)
        return np.column_stack([terms.word_counts, topics, _scores(X, self.line_)])


def terms_of(cells: pd.Series) -> Terms:
    # A cell is cut at its spaces first, so that the slower steps see each distinct piece only once.
    text = pa.chunked_array(pa.array(cells, pa.large_string())).combine_chunks()
    pieces = pc.utf8_split_whitespace(pc.utf8_slice_codeunits(text.fill_null(""), 0, READ_CHARACTERS))
    distinct = pieces.flatten().dictionary_encode()
    spaced = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(distinct.dictionary, "NFKC")), MARKS, " ")
    if not pc.all(pc.string_is_ascii(spaced), min_count=0).as_py():
        spaced = pc.replace_substring_regex(spaced, LONE_CHARACTERS, r" \1 ")
    words = pc.utf8_split_whitespace(spaced)
    spellings = words.flatten().to_numpy(zero_copy_only=False)
    hashes = np.where(spellings == "", 0, pd.util.hash_array(spellings, categorize=False)).astype(np.uint32)
    by_piece = pa.ListArray.from_arrays(words.offsets, hashes).take(distinct.indices)
    hashes = by_piece.flatten().to_numpy()
    rows = pieces.value_parent_indices().to_numpy()[by_piece.value_parent_indices().to_numpy()][hashes > 0]
    hashes = hashes[hashes > 0]
    rows = rows.astype(np.int32)
    is_pair = rows[1:] == rows[:-1]
    pairs = (hashes[:-1] * np.uint32(2654435761) + hashes[1:])[is_pair]
    return Terms(np.append(hashes, pairs), np.append(rows, rows[1:][is_pair]), np.bincount(rows, minlength=len(cells)))


def rows_in_batches(column: pd.Series, rows: np.ndarray, characters: int = CHARACTERS_AT_ONCE) -> Iterator[np.ndarray]:
    sizes = np.minimum(_lengths(column)[rows], READ_CHARACTERS) + 20  # a row has a cost even if it is blank
    yield from np.split(rows, np.flatnonzero(np.diff(sizes.cumsum() // characters)) + 1)


def _lengths(column: pd.Series) -> np.ndarray:
    return column.str.len().to_numpy(int, na_value=0)


def _presence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns.astype(np.int32))), shape)


def _fit_line(
    X: scipy.sparse.csr_array, rows: np.ndarray, train: np.ndarray, targets: np.ndarray, lesson: Lesson
) -> np.ndarray:
    """A coefficient for each term, and last the intercept. `X` holds `rows`, of which it learns from `train`."""
    from sklearn.linear_model import Ridge

    line = np.zeros((X.shape[1] + 1, targets.shape[1]), np.float16)
    is_known = np.isin(rows, train)
    X = X[is_known]
    if X.nnz:
        known = rows[is_known]
        ridge = Ridge(PENALTY, solver="lsqr", tol=1e-2).fit(X, targets[known], lesson.weights_of(known))
        line[:-1] = np.atleast_2d(ridge.coef_).T
        line[-1] = ridge.intercept_
    else:
        line[-1] = lesson.prior(targets, train)
    return line


def _scores(X: scipy.sparse.csr_array, line: np.ndarray) -> np.ndarray:
    return X @ line[:-1].astype(np.float32) + line[-1]


def _named(features: np.ndarray, column: pd.Series) -> pd.DataFrame:
    features[:, 0] = _lengths(column)
    topics = range(1, TOPICS + 1)
    scores = range(1, features.shape[1] - TOPICS - 1)
    parts = ["length", "words", *(f"topic {one}" for one in topics), *(f"score {one}" for one in scores)]
    return pd.DataFrame(features, column.index, [f"{column.name} ({part})" for part in parts], copy=False)

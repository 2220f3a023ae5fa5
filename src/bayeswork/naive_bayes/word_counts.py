"""Texts, or their counts in any form, as one sparse matrix with a column for each word."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse, sparray, spmatrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.validation import check_array

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, listed
from bayeswork.tables.partitions import as_pandas
from bayeswork.text.words import Text, checked_texts, folded, index_of

Documents: TypeAlias = "Iterable[Text] | pd.DataFrame | sparray | spmatrix | ArrayLike | WordCounts"


class WordCounts(NamedTuple):
    """How often each text uses each word."""

    matrix: csr_array
    texts: pd.Index
    words: list
    words_are_found: bool = False  # in these texts, and not given as columns

    def of_texts(self, kept: np.ndarray) -> "WordCounts":
        """The marked texts alone, without the words that only the others brought."""
        matrix, words = self.matrix[kept], self.words
        if self.words_are_found:
            used = np.flatnonzero(matrix.sum(axis=0))
            matrix, words = matrix[:, used], [words[place] for place in used]
        return WordCounts(matrix, self.texts[kept], words)


def count_words(texts: Documents, words_in: Callable[[Text], list[str]], words: list | None = None) -> WordCounts:
    """The counts of these words or, with None, of all that occur."""
    if isinstance(texts, WordCounts):
        return texts
    texts = as_pandas(texts)
    if isinstance(texts, pd.DataFrame):
        return _from_table(texts, words)
    if _is_matrix(texts):
        return _from_matrix(texts, words)
    checked, index = checked_texts(texts), index_of(texts)
    if words is None and not any(map(words_in, checked)):
        raise ModelError("The texts have no words")
    vocabulary = None if words is None else _as_written(words)
    vectorizer = CountVectorizer(analyzer=words_in, vocabulary=vocabulary, lowercase=False)
    return WordCounts(
        csr_array(vectorizer.fit_transform(checked)),
        pd.RangeIndex(len(checked)) if index is None else index,
        words or vectorizer.get_feature_names_out().tolist(),
        words_are_found=words is None,
    )


def _as_written(words: list) -> list[str]:
    """The words as they will be found in a text. They may have been the columns of a table of counts."""
    written = [folded(word) for word in words if isinstance(word, str)]
    if len(set(written)) < len(words):
        raise BayesworkError("This classifier was fitted on columns that are not distinct words: give it counts too")
    return written


def _is_matrix(texts: object) -> bool:
    if isinstance(texts, list | tuple):
        first = texts[0] if texts else None
        return isinstance(first, Sequence | np.ndarray) and any(isinstance(cell, Number) for cell in first)
    if issparse(texts):
        return True
    if isinstance(texts, pd.Series) or not hasattr(texts, "__array__"):
        return False
    return not any(isinstance(cell, str | list | tuple) for cell in np.asarray(texts).flat[:1])


def _from_matrix(counts: ArrayLike, words: list | None) -> WordCounts:
    try:
        matrix = csr_array(check_array(counts, accept_sparse="csr", dtype=float, ensure_non_negative=True), copy=True)
    except ValueError as error:
        raise BayesworkError(f"These are not counts of words. {error}") from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()  # or 0 times the logarithm of 0 would give NaN
    n_texts, n_words = matrix.shape
    if words is not None and n_words != len(words):
        raise BayesworkError(
            f"X has {n_words} features, but TextClassifier is expecting {len(words)} features as input"
        )
    return WordCounts(matrix, pd.RangeIndex(n_texts), words or list(range(n_words)))


def _from_table(table: pd.DataFrame, words: list | None) -> WordCounts:
    advice = "give texts as one column, not a table"
    if words is not None:
        columns = Labels(table.columns, "a column")
        if missing := [word for word in words if columns.find(word) is None]:
            raise BayesworkError(f"The table has no counts of {listed(missing)}; {advice}")
        table = table.iloc[:, [columns.position(word) for word in words]]
    if table.empty:
        raise BayesworkError("There are no texts")
    if table.columns.has_duplicates:
        raise BayesworkError(f"Several columns are named {table.columns[table.columns.duplicated()][0]}")
    words = words or table.columns.tolist()
    if hasattr(table, "sparse"):
        return WordCounts(_from_matrix(table.sparse.to_coo(), None).matrix, table.index, words)
    numbers = table.apply(pd.to_numeric, errors="coerce") if table.select_dtypes(exclude="number").size else table
    counts = numbers.to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(counts) | (counts < 0)).any():
        row, column = np.argwhere(bad)[0]
        cell, word = table.iat[row, column], table.columns[column]
        problem = f"Row {table.index[row]} has {cell!s:.40} for {word!r}, not a count"
        raise BayesworkError(f"{problem}; {advice}" if isinstance(cell, str) else problem)
    return WordCounts(csr_array(counts), table.index, words)

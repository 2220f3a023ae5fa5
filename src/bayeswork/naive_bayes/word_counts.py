"""The document-term matrix of a bag of words: counted by scikit-learn's CountVectorizer, or given and validated."""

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
from bayeswork.core.labels import Labels, format_list
from bayeswork.tables.partitions import as_pandas
from bayeswork.text.words import Text, get_pandas_index, normalise_text, validate_texts

Documents: TypeAlias = "Iterable[Text] | pd.DataFrame | sparray | spmatrix | ArrayLike | WordCounts"


class WordCounts(NamedTuple):
    """A sparse document-term matrix of shape (n_texts, n_words), with the labels of its rows and columns."""

    matrix: csr_array
    row_labels: pd.Index
    words: list
    vocabulary_is_learnt: bool = False  # from these texts, rather than given

    def select_texts(self, mask: np.ndarray) -> "WordCounts":
        """Return the rows in `mask`. A learnt vocabulary loses the words that occur only in the other rows."""
        matrix, words = self.matrix[mask], self.words
        if self.vocabulary_is_learnt:
            columns = np.flatnonzero(matrix.sum(axis=0))
            matrix, words = matrix[:, columns], [words[column] for column in columns]
        return WordCounts(matrix, self.row_labels[mask], words)


def count_words(texts: Documents, tokenise: Callable[[Text], list[str]], words: list | None = None) -> WordCounts:
    """Return the counts of the vocabulary `words` in each text or, by default, of every word that occurs."""
    if isinstance(texts, WordCounts):
        return texts
    texts = as_pandas(texts)
    if isinstance(texts, pd.DataFrame):
        return _read_frame(texts, words)
    if _is_matrix(texts):
        return _read_matrix(texts, words)
    checked, index = validate_texts(texts), get_pandas_index(texts)
    if words is None and not any(map(tokenise, checked)):
        raise ModelError("The texts have no words")
    vocabulary = None if words is None else _fold_vocabulary(words)
    vectorizer = CountVectorizer(analyzer=tokenise, vocabulary=vocabulary, lowercase=False)
    return WordCounts(
        csr_array(vectorizer.fit_transform(checked)),
        pd.RangeIndex(len(checked)) if index is None else index,
        words or vectorizer.get_feature_names_out().tolist(),
        vocabulary_is_learnt=words is None,
    )


def _fold_vocabulary(words: list) -> list[str]:
    """Case-fold the words as the tokeniser does. They may have been column labels, so check that they stay distinct."""
    vocabulary = [normalise_text(word) for word in words if isinstance(word, str)]
    if len(set(vocabulary)) < len(words):
        raise BayesworkError("This classifier was fitted on columns that are not distinct words: give it counts too")
    return vocabulary


def _is_matrix(texts: object) -> bool:
    """Return whether the input holds counts rather than texts, judging by its first row."""
    if isinstance(texts, list | tuple):
        first = texts[0] if texts else None
        return isinstance(first, Sequence | np.ndarray) and any(isinstance(cell, Number) for cell in first)
    if issparse(texts):
        return True
    if isinstance(texts, pd.Series) or not hasattr(texts, "__array__"):
        return False
    return not any(isinstance(cell, str | list | tuple) for cell in np.asarray(texts).flat[:1])


def _read_matrix(counts: ArrayLike, words: list | None) -> WordCounts:
    try:
        matrix = csr_array(check_array(counts, accept_sparse="csr", dtype=float, ensure_non_negative=True), copy=True)
    except ValueError as error:
        raise BayesworkError(f"These are not counts of words. {error}") from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()  # a stored 0 times log 0 would give NaN
    n_texts, n_words = matrix.shape
    if words is not None and n_words != len(words):
        raise BayesworkError(
            f"X has {n_words} features, but TextClassifier is expecting {len(words)} features as input"
        )
    return WordCounts(matrix, pd.RangeIndex(n_texts), words or list(range(n_words)))


def _read_frame(frame: pd.DataFrame, words: list | None) -> WordCounts:
    advice = "give texts as one column, not a DataFrame"
    if words is not None:
        columns = Labels(frame.columns, "a column")
        if missing := [word for word in words if columns.find(word) is None]:
            raise BayesworkError(f"The DataFrame has no counts of {format_list(missing)}; {advice}")
        frame = frame.iloc[:, [columns.position(word) for word in words]]
    if frame.empty:
        raise BayesworkError("There are no texts")
    if frame.columns.has_duplicates:
        raise BayesworkError(f"Several columns are named {frame.columns[frame.columns.duplicated()][0]}")
    words = words or frame.columns.tolist()
    if hasattr(frame, "sparse"):
        return WordCounts(_read_matrix(frame.sparse.to_coo(), None).matrix, frame.index, words)
    numbers = frame.apply(pd.to_numeric, errors="coerce") if frame.select_dtypes(exclude="number").size else frame
    counts = numbers.to_numpy(dtype=float, na_value=np.nan)
    if (invalid := ~np.isfinite(counts) | (counts < 0)).any():
        row, column = np.argwhere(invalid)[0]
        cell, word = frame.iat[row, column], frame.columns[column]
        problem = f"Row {frame.index[row]} has {cell!s:.40} for {word!r}, not a count"
        raise BayesworkError(f"{problem}; {advice}" if isinstance(cell, str) else problem)
    return WordCounts(csr_array(counts), frame.index, words)

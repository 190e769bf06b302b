"""A large sparse matrix that looks like a corpus."""

import functools

import numpy as np
from scipy.sparse import csr_array

N_TOPICS = 32


@functools.cache
def word_counts(n_documents=100_000, n_words=50_000, length=51):
    """Each document mixes three topics, and each topic ranks the words its own way, by Zipf's law.

    By default 0.1% of the entries are nonzero.
    """
    rng = np.random.default_rng(0)
    words = np.array([rng.permutation(n_words) for _ in range(N_TOPICS)], np.int32)
    shares = np.cumsum(1 / (np.arange(n_words) + 10))
    ranks = np.searchsorted(shares[:-1] / shares[-1], rng.random((n_documents, length)))
    mixed = rng.integers(N_TOPICS, size=(n_documents, 3))
    topics = np.take_along_axis(mixed, rng.choice(3, ranks.shape, p=[0.6, 0.3, 0.1]), axis=1)
    starts = np.arange(n_documents + 1, dtype=np.int32) * length
    X = csr_array(
        (np.ones(ranks.size, np.float32), words[topics, ranks].ravel(), starts), (n_documents, n_words)
    )
    X.sum_duplicates()
    return X

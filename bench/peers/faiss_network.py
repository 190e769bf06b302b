"""faiss: exact search by inner product."""

import faiss


def prepare(weights):
    index = faiss.IndexFlatIP(weights.shape[1])
    index.add(weights)
    return index


def winners(index, X):
    return index.search(X, 1)[1][:, 0]

"""TextShield's own start for the embeddings: skip-gram over the words, and over their sounds."""

from collections.abc import Sequence

import torch
from gensim.models import Word2Vec
from torch import Tensor


def word2vec(texts: Sequence[Sequence[int]], vectors: Tensor, seed: int) -> Tensor:
    """`vectors`, with the row of each id in `texts` learnt from the ids around it."""
    # More than one worker would make the result depend on timing.
    model = Word2Vec(texts, vector_size=vectors.shape[1], sg=1, min_count=2, workers=1, seed=seed)
    learnt = torch.from_numpy(model.wv.get_normed_vectors())
    learnt = learnt - learnt.mean(0)
    return vectors.index_put((torch.tensor(model.wv.index_to_key),), learnt / learnt.std())

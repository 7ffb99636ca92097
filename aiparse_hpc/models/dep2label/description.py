"""All of a model that follows from the training data before any weight is learnt."""

import logging

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.decoding import unrepresented
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.names import POINTERS, Encoding
from aiparse_hpc.models.dep2label.outputs import fit_outputs
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.models.dep2label.vocabulary import Vocabularies
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots

log = logging.getLogger(__name__)

# Pretrained vectors are scaled to this root mean square, about that of the tags' embeddings.
_VECTOR_SPREAD = 0.5


def describe(
    settings: Dep2LabelSettings,
    train: Corpus,
    columns: list[str],
    tags: str | None,
    vectors: TokenVectors | None,
) -> tuple[Arrays, np.ndarray]:
    """The arrays, and each training token's classes. `tags` is the main tag column."""
    decoder = choose_decoder("auto", train)
    pointer: Encoding = "tag-relative" if tags in columns else "relative"
    suited: Encoding = "hexatags" if decoder == "eisner" else pointer
    encoding = suited if settings.encoding == "auto" else settings.encoding
    tags = tags if encoding == "tag-relative" else None
    links = encode(encoding, train, tags)
    lost = unrepresented(encoding, train, train[tags] if tags else None, links)
    log.info(
        f"{encoding}: {len(links.values):,} links; {lost:,} training trees cannot be represented"
    )
    arrays, classes = fit_outputs(train, links, settings.network.outputs == "joint")
    arrays |= Vocabularies.fit(train, columns, settings.network).arrays | {
        "encoding": strings([encoding]),
        "link_tags": strings([tags] if tags else []),
        "decoder": strings([decoder if encoding in POINTERS else "mst"]),
        "several_roots": np.array(has_several_roots(train), np.uint8),
    }
    if vectors:
        spread = np.sqrt(np.square(vectors.values, dtype=np.float64).mean(1)[vectors.rows].mean())
        arrays["vector_scale"] = np.array(_VECTOR_SPREAD / (spread or 1), np.float32)
        arrays["vector_size"] = np.array(vectors.values.shape[1])
    return arrays, classes

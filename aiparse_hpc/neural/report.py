"""What any neural parser has learnt, as tables. They need no PyTorch."""

from aiparse_hpc.corpus.vectors.word_vectors import unit_length
from aiparse_hpc.interfaces.annotator import TAGS
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.tables import Table, largest

_NEIGHBOURS = 6


def parser_tables(arrays: Arrays, own: list[tuple[str, str]], top: int) -> list[Table]:
    """A summary that begins with the parser's `own` properties, and a BiLSTM's similar words."""
    weights = (a for name, a in arrays.items() if name.startswith(("weights/", "encoder/pieces")))
    encoder = [("encoder", "BiLSTM")]
    if "encoder/name" in arrays:
        encoder = [
            ("encoder", arrays["encoder/name"][0]),
            ("revision", arrays["encoder/revision"][0]),
        ]
    summary = [
        *own,
        *encoder,
        ("decoder", arrays["decoder"][0]),
        ("epoch kept", str(arrays["epoch"])),
        ("relations", f"{len(arrays['relations']):,}"),
        *((f"{n} classes", f"{len(arrays[f'tags/{n}']):,}") for n in TAGS if f"tags/{n}" in arrays),
        ("weights", f"{sum(array.size for array in weights):,}"),
    ]
    tables = [Table("The parser", ("property", "value"), summary)]
    return [*tables, _similar_words(arrays, top)] if "weights/embeddings/form" in arrays else tables


def _similar_words(arrays: Arrays, top: int) -> Table:
    words = arrays["vocabulary/form"][1:]
    # The vocabulary is in order of frequency, and rare words have learnt little.
    common = unit_length(arrays["weights/embeddings/form"][1:])[: max(2000, top)]
    alike = [
        (word, [words[k] for k in largest(common @ vector, _NEIGHBOURS + 1) if words[k] != word])
        for word, vector in zip(words[:top], common, strict=False)
    ]
    return Table("Words with similar embeddings", ("word", "nearest"), alike)

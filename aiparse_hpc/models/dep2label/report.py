"""What the sequence-labelling parser has learnt. Its tables need no PyTorch."""

from aiparse_hpc.corpus.vectors.word_vectors import unit_length
from aiparse_hpc.interfaces.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel

_NEIGHBOURS = 6


def tables(model: TrainedModel, top: int) -> list[Table]:
    arrays = model.stages["dep2label"]
    weights = sum(array.size for name, array in arrays.items() if name.startswith("weights/"))
    summary = [
        ("encoding", arrays["encoding"][0]),
        ("decoder", arrays["decoder"][0]),
        ("epoch kept", str(arrays["epoch"])),
        ("links", f"{len(arrays['links']):,}"),
        ("relations", f"{len(arrays['relations']):,}"),
        ("weights", f"{weights:,}"),
    ]
    counts = arrays["link_counts"]
    links = [(arrays["links"][k], int(counts[k])) for k in largest(counts, top)]
    words, vectors = (
        arrays["vocabulary/form"][1:],
        unit_length(arrays["weights/embeddings/form"][1:]),
    )
    # The vocabulary is in order of frequency, and rare words have learnt little.
    common = vectors[: max(2000, top)]
    alike = [
        (word, [words[k] for k in largest(common @ vector, _NEIGHBOURS + 1) if words[k] != word])
        for word, vector in zip(words[:top], common, strict=False)
    ]
    return [
        Table("The parser", ("property", "value"), summary),
        Table("Commonest links", ("link", "training tokens"), links),
        Table("Words with similar embeddings", ("word", "nearest"), alike),
    ]


REPORT = Report(tables, {"arcs": arc_heat_map})

"""What `import aiparse_hpc` offers. It stands above all packages, as the commands do."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.report.document import Document, of_tokens, read
from aiparse_hpc.report.evaluation import evaluate
from aiparse_hpc.training.model import FilePath, Sentence, StoredModel, corpus_of
from aiparse_hpc.training.runfile import Overrides, Run
from aiparse_hpc.training.stopping import Stopper

__all__ = ["Document", "Model", "evaluate", "load", "read", "train"]

Text = str | Document | Sequence[Sentence]
# The columns that a sentence may bring along.
_GIVEN = ("lemma", "upos", "xpos", "feats", "head", "deprel", "misc", "vector")


class Model(StoredModel):
    """A trained model, as a notebook or a script sees it."""

    def __call__(self, text: Text, keep: Collection[str] = ()) -> Document:
        """Annotate raw text, the words of a Document, or sentences as lists of tokens.

        Raw text needs a model that was trained with `tokens: predicted`. `keep` names columns of
        the input that are not to be blanked; with "head", a parser completes the given arcs.
        """
        return next(self.pipe([text], keep))

    def pipe(self, texts: Iterable[Text], keep: Collection[str] = ()) -> Iterator[Document]:
        """A Document for each text, in order. Texts are read in batches, which is far faster."""
        if isinstance(texts, str | Document):
            raise InputError("pipe takes several texts; for one, call the model itself")
        return map(Document, self.annotate(map(self._as_input, texts), keep))

    def _as_input(self, text: Text) -> str | Corpus:
        if isinstance(text, str | Document):
            return text if isinstance(text, str) else text.corpus
        if not isinstance(text, Sequence | Mapping) or isinstance(text, bytes):
            kinds = "a string, a Document or a list of sentences"
            raise InputError(f"a text is {kinds}, not {type(text).__name__}")
        if self.segmenter and isinstance(text, Sequence) and any(isinstance(s, str) for s in text):
            raise InputError(
                "several texts go to `model.pipe(texts)`, and each sentence's tokens go in a list "
                'of their own, as in [["It", "works", "."]]'
            )
        return of_tokens(corpus_of(text, ["form"], _GIVEN))

    def _repr_html_(self) -> str:
        from aiparse_hpc.report.inspection import model_html

        return model_html(self)


def load(path: FilePath, overrides: Overrides = ()) -> Model:
    """Open a run folder, its model.h5, or a checkpoint. An unfinished run gives its checkpoint.

    `overrides` change settings that act at prediction time, such as a parser's decoder.
    """
    return Model(path, overrides)


def train(
    run: Run, overrides: Overrides = (), *, overwrite: bool = False, quiet: bool = False
) -> Model:
    """Train or resume a run file, or a dict of the same shape, and return the model.

    `overrides` are `key.path=value` strings, or a dict. Under `mpirun`, call this on every rank.
    Raises InputError for bad input, and Stopped after a signal or at the `walltime`.
    """
    from aiparse_hpc.training.run import execute

    stopper = Stopper()
    with stopper.listening(), limited_threads():
        folder = execute(run, overrides, overwrite, stopper, quiet)
    return current_world().on_root(lambda: load(folder))

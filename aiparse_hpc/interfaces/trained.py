"""A trained model, as its report sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aiparse_hpc.corpus.normal_forms import Respeller
from aiparse_hpc.errors import nearest
from aiparse_hpc.interfaces.annotator import Annotator, Pipeline
from aiparse_hpc.interfaces.recipe import Recipe, Trained
from aiparse_hpc.interfaces.segmenting import Segmenter
from aiparse_hpc.interfaces.stage import Arrays

# These hold compiled kernels, so each rank builds its own.
_BUILT = ("pipeline", "segmenter")


@dataclass(eq=False, repr=False)
class TrainedModel:
    """`model["theta"]` is the array of that name in the latest stage that has one."""

    recipe: Recipe[Any]
    stages: Trained

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.recipe.settings.model_dump(mode="json")

    @property
    def arrays(self) -> Arrays:
        """Every stored array of the model, as `stage/name`."""
        return {f"{s}/{name}": a for s, arrays in self.stages.items() for name, a in arrays.items()}

    def _by_any_name(self) -> dict[str, np.ndarray | Callable[[], np.ndarray]]:
        named: dict[str, np.ndarray | Callable[[], np.ndarray]] = {}
        for stage, stored in self.stages.items():
            for name, array in (self.recipe.computed_arrays(stored) | stored).items():
                named[name] = named[f"{stage}/{name}"] = array
        return named

    def __contains__(self, name: str) -> bool:
        return name in self._by_any_name()

    def __getitem__(self, name: str) -> np.ndarray:
        named = self._by_any_name()
        if name not in named:
            raise KeyError(f"no array {name!r}; did you mean {nearest(name, named)!r}?")
        found = named[name]
        return found if isinstance(found, np.ndarray) else found()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _BUILT}

    @cached_property
    def pipeline(self) -> Pipeline:
        recipe, main = self.recipe, self.recipe.annotator(self.stages)
        strings = (a.ravel().tolist() for a in self.arrays.values() if a.dtype == object)
        respell = Respeller(strings, recipe.settings.data.normalise)
        annotators = recipe.around(main, self.stages)
        return Pipeline(annotators, main, recipe.input_check(self.stages), respell)

    @cached_property
    def segmenter(self) -> Segmenter | None:
        return self.recipe.segmenter(self.stages)

    @property
    def predictor(self) -> Annotator:
        """The annotator that the model is named after."""
        return self.pipeline.main

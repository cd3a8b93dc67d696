"""The designer as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from phiq.api.designing import design_with_wiring
from phiq.core import reference
from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import NO_CLASS, Log
from phiq.core.model.labels import MAX_CLASSES, Labels
from phiq.core.reference.scoring import in_unit


@dataclass(eq=False, repr=False)
class _Designer(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share: parameters to a spec, arrays to a Log, and the design's answers."""

    bits: int | None = None
    _: KW_ONLY
    max_flash: int | None = None
    max_cycles: int | None = None
    max_ram: int | None = None
    fusion: str = "auto"
    tune: bool = True
    ridge: float | None = None
    noise: float = 0.0
    name: str = "mote"
    held_out: bool = False
    random_state: int | None = 0
    n_jobs: int | None = None

    def _spec(self, **more: Any) -> Spec:
        options = {key: each for key, each in self.get_params(deep=False).items() if key not in ("held_out", "n_jobs")}
        options["seed"] = options.pop("random_state")
        spec = load_spec(None, options | more)
        if spec.window:
            raise InputError("a classifier decides each row of X alone; for a window, use phiq.design on the logs")
        return spec

    def _log(self, readings: Floats, labels: Labels, classes: Ints, groups: ArrayLike | None) -> Log:
        recordings = None if groups is None else np.unique(groups, return_inverse=True)[1]
        return Log.of(self._names(), readings, labels, classes, recordings)

    def _design(self, log: Log, spec: Spec) -> Self:
        self.design_ = design_with_wiring(log, spec, assess=self.held_out, jobs=self.n_jobs)
        return self

    def _names(self) -> tuple[str, ...]:
        return tuple(getattr(self, "feature_names_in_", (f"x{i}" for i in range(self.n_features_in_))))

    def _answer(self, X: ArrayLike) -> reference.Answers:
        check_is_fitted(self)
        readings = validate_data(self, X, dtype=np.float64, reset=False)
        log = Log.of(self._names(), readings, self.design_.labels, np.full(len(readings), NO_CLASS))
        return reference.answer(self.design_, log.codes(self.design_)[0])


@dataclass(eq=False, repr=False, kw_only=True)
class PhiqClassifier(ClassifierMixin, TransformerMixin, _Designer):  # type: ignore[misc]
    """A classifier of 2 to 32 classes that is an integer Design, found in `design_` after `fit`.

    Parameters are the spec's keys, with `random_state` for `seed`. Of two, `classes_[1]` is the positive class.
    Keep rows in the order logged: tuning uses contiguous folds, run through joblib with `n_jobs`.
    `held_out=True` also measures the design on the folds, which takes a little longer.
    """

    total_bits: int | None = None
    cells: str = "auto"
    loss: Any = None
    prior: float | None = None
    balanced: bool = False
    miss_cost: float = 1.0
    false_alarm_cost: float = 1.0
    class_costs: Mapping[Any, float] | None = None
    max_false_alarm: float | None = None
    confidence: float | None = None
    contamination: float = 0.0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Design from X and y. `groups` names each row's recording; with enough of them, folds keep each one whole."""
        spec = self._spec()
        readings, labels = validate_data(self, X, y, dtype=np.float64)
        distinct = pd.unique(labels)  # by hashing, which is far quicker than sorting
        check_classification_targets(distinct.repeat(2))  # it warns if most of its labels come only once
        self.classes_: NDArray[Any] = np.sort(distinct)
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            found = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise InputError(f"y has {found}, and a design needs from 2 to {MAX_CLASSES}")
        names = Labels.of("label", [(str(each),) for each in self.classes_])
        return self._design(self._log(readings, names, np.searchsorted(self.classes_, labels), groups), spec)

    def transform(self, X: ArrayLike) -> Ints:
        """Return the symbols that the mote would send: one column for each channel that the design uses."""
        return self._answer(X).symbols

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the mote's integer score, in units of γ: the log odds, under the default loss.

        With more than two classes there is a column for each, of its log odds against the first.
        """
        scores = self._answer(X).scores
        score = scores[:, 0] if len(self.classes_) == 2 else np.pad(scores, ((0, 0), (1, 0)))
        assert self.design_.made
        return score / self.design_.made.score_unit

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        decision = self._answer(X).decision
        return self.classes_[decision]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        own = self._names()
        given = own if input_features is None else np.asarray(input_features).tolist()
        return np.array([given[own.index(c.name)] for c in self.design_.channels], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class PhiqRegressor(RegressorMixin, _Designer):  # type: ignore[misc]
    """A regressor that is an integer Design of interpolated maps, found in `design_` after `fit`.

    Parameters are as for PhiqClassifier. With `levels`, the design also gives each estimate's level.
    """

    levels: Sequence[float] | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Design from X and y. `groups` names each row's recording; with enough of them, folds keep each one whole."""
        target = str(getattr(y, "name", None) or "y")
        spec = self._spec(target=target)
        readings, numbers = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        log = self._log(readings, Labels(column=target), np.zeros(len(numbers), np.int64), groups)
        return self._design(replace(log, numbers=np.asarray(numbers, np.float64)), spec)

    def predict(self, X: ArrayLike) -> Floats:
        """Return the mote's estimates, in the unit of y."""
        estimates = self._answer(X).estimate
        return in_unit(self.design_, estimates)

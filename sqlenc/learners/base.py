"""What all learners share. Each gives margins, and a link makes its outputs from those."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from sqlenc.errors import brief

Array = NDArray[np.float64]
Link = Literal["identity", "log", "logistic", "softmax"]
LINKS = ("identity", "log", "logistic", "softmax")


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner:
    kind: ClassVar[str]

    name: str
    """Of the estimator's class."""
    inputs: tuple[str, ...]
    """The features that it reads, in its own order."""
    link: Link
    intercepts: tuple[float, ...]
    """One for each margin."""
    classes: tuple[str, ...]
    """The class that each margin stands for; none in regression."""
    outputs: tuple[str, ...]

    @property
    def used(self) -> list[int]:
        """The places of the inputs that can change an output."""
        raise NotImplementedError

    @property
    def size(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        shown = ", ".join(self.outputs[:4]) + ", ..." * (len(self.outputs) > 4)
        whose = (
            f" of the class {brief(self.classes[0])}" if self.outputs == ("probability",) else ""
        )
        return f"{self.name} of {self.size}, which gives {shown}{whose}"

    def margins(self, rows: Array) -> Array:
        """Each row has the inputs, with NaN for NULL."""
        raise NotImplementedError

    def predict(self, rows: Array) -> Array:
        """The outputs without SQL: for one row that cannot wait, and to check a conversion."""
        margins = self.margins(rows)
        with np.errstate(over="ignore"):
            match self.link:
                case "log":
                    return np.exp(margins)
                case "logistic":
                    return 1 / (1 + np.exp(-margins))
                case "softmax":
                    shares: Array = np.exp(margins - margins.max(axis=1, keepdims=True))
                    return shares / np.sum(shares, axis=1, keepdims=True)
        return margins

    def predict_row(self, features: Mapping[str, float | None]) -> dict[str, Any]:
        (found,) = self.predict(np.array([[features[n] for n in self.inputs]], float)).tolist()
        return {n: None if math.isnan(v) else v for n, v in zip(self.outputs, found, strict=True)}

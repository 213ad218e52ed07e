"""Schemes: which rows a training feature may see."""

from sqlenc.options import registered
from sqlenc.schemes.base import Scheme
from sqlenc.schemes.folds import KFold, NestedKFold
from sqlenc.schemes.rows import Ordered, OtherRows
from sqlenc.schemes.time import Holdout, PointInTime

__all__ = ["SCHEME", "SCHEMES", "Scheme"]

SCHEMES: tuple[type[Scheme], ...] = (KFold, NestedKFold, Ordered, OtherRows, PointInTime, Holdout)
SCHEME = registered("scheme", Scheme, SCHEMES)

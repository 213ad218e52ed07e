"""The encoders. A new one is a class in one of these modules and a line in ENCODERS."""

from sqlenc.encoders import (
    aggregates,
    codes,
    contrasts,
    counts,
    distribution,
    effects,
    fixed,
    hashing,
    means,
    numeric,
)
from sqlenc.encoders.base import Encoder
from sqlenc.options import registered

__all__ = ["ENCODER", "ENCODERS", "Encoder"]

ENCODERS: tuple[type[Encoder], ...] = (
    codes.OneHot,
    codes.Ordinal,
    codes.MultiHot,
    codes.Dummy,
    codes.Effect,
    codes.Binary,
    codes.BaseN,
    codes.Gray,
    contrasts.Helmert,
    contrasts.BackwardDifference,
    contrasts.Polynomial,
    contrasts.RankHot,
    fixed.Fixed,
    hashing.Hashing,
    counts.Count,
    counts.BinCounts,
    means.Target,
    means.MEstimate,
    means.SigmoidTarget,
    means.BetaTarget,
    means.JamesStein,
    means.TargetGroups,
    means.LeaveOneOut,
    means.CatBoost,
    effects.WOE,
    effects.ProbabilityRatio,
    effects.GLMM,
    distribution.Quantile,
    distribution.TargetStats,
    aggregates.Aggregate,
    numeric.Numeric,
)
ENCODER = registered("encoder", Encoder, ENCODERS)

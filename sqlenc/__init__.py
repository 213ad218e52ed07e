"""Fit categorical encoders once, and get the same features from SQL on every engine."""

# Each name loads on first use, so that `sqlenc --help` need not wait for DuckDB and sqlglot.
lazy from sqlenc.adapters.fitted_encoders import from_fitted
lazy from sqlenc.backends.files import File
lazy from sqlenc.columns.keys import Bins, Bucket, Clean, Cross, DatePart, crosses
lazy from sqlenc.diagnosis.engine_check import EngineCheck, verify_engine
lazy from sqlenc.encoders.aggregates import Aggregate
lazy from sqlenc.encoders.codes import BaseN, Binary, Dummy, Effect, Gray, MultiHot, OneHot, Ordinal
lazy from sqlenc.encoders.contrasts import BackwardDifference, Helmert, Polynomial, RankHot
lazy from sqlenc.encoders.counts import BinCounts, Count, CountMin
lazy from sqlenc.encoders.distribution import Quantile, TargetStats
lazy from sqlenc.encoders.effects import GLMM, WOE, ProbabilityRatio
lazy from sqlenc.encoders.fixed import Fixed
lazy from sqlenc.encoders.hashing import Hashing
lazy from sqlenc.encoders.means import (
    BetaTarget,
    CatBoost,
    JamesStein,
    LeaveOneOut,
    MEstimate,
    SigmoidTarget,
    Target,
    TargetGroups,
)
lazy from sqlenc.encoders.numeric import Numeric
lazy from sqlenc.encoders.shared_options import (
    CodeOptions,
    NameOption,
    PoolingOptions,
    SupervisedOptions,
)
lazy from sqlenc.errors import (
    DatabaseError,
    DataError,
    FormatError,
    PlanError,
    SqlencError,
    UnsupportedError,
)
lazy from sqlenc.export.dbt.changes import Changes
lazy from sqlenc.export.deploying.lifecycle import deployments, rollback, undeploy
lazy from sqlenc.model import Model, diff
lazy from sqlenc.parity.verification import Difference, Verification
lazy from sqlenc.plan import Plan, load
lazy from sqlenc.reporting.comparison import Diff, KeyDiff, Move
lazy from sqlenc.reporting.summary import KeySummary, Summary
lazy from sqlenc.schemes.folds import KFold, NestedKFold
lazy from sqlenc.schemes.rows import Ordered, OtherRows
lazy from sqlenc.schemes.time import Holdout, PointInTime
lazy from sqlenc.scorecard import Scorecard
lazy from sqlenc.sql.dialects import register_md5
lazy from sqlenc.suggestion import suggest

__version__ = "0.1.0"
__all__ = [
    "GLMM",
    "WOE",
    "Aggregate",
    "BackwardDifference",
    "BaseN",
    "BetaTarget",
    "BinCounts",
    "Binary",
    "Bins",
    "Bucket",
    "CatBoost",
    "Changes",
    "Clean",
    "CodeOptions",
    "Count",
    "CountMin",
    "Cross",
    "DataError",
    "DatabaseError",
    "DatePart",
    "Diff",
    "Difference",
    "Dummy",
    "Effect",
    "EngineCheck",
    "File",
    "Fixed",
    "FormatError",
    "Gray",
    "Hashing",
    "Helmert",
    "Holdout",
    "JamesStein",
    "KFold",
    "KeyDiff",
    "KeySummary",
    "LeaveOneOut",
    "MEstimate",
    "Model",
    "Move",
    "MultiHot",
    "NameOption",
    "NestedKFold",
    "Numeric",
    "OneHot",
    "Ordered",
    "Ordinal",
    "OtherRows",
    "Plan",
    "PlanError",
    "PointInTime",
    "Polynomial",
    "PoolingOptions",
    "ProbabilityRatio",
    "Quantile",
    "RankHot",
    "Scorecard",
    "SigmoidTarget",
    "SqlencError",
    "Summary",
    "SupervisedOptions",
    "Target",
    "TargetGroups",
    "TargetStats",
    "UnsupportedError",
    "Verification",
    "crosses",
    "deployments",
    "diff",
    "from_fitted",
    "load",
    "register_md5",
    "rollback",
    "suggest",
    "undeploy",
    "verify_engine",
]

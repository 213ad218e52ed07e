"""The public names, which `import sqlenc` offers."""

from sqlenc.backends.files import File
from sqlenc.columns.keys import Bucket, Cross
from sqlenc.diagnosis.engine_check import EngineCheck, verify_engine
from sqlenc.encoders.codes import BaseN, Binary, Dummy, Effect, Gray, MultiHot, OneHot, Ordinal
from sqlenc.encoders.contrasts import BackwardDifference, Helmert, Polynomial, RankHot
from sqlenc.encoders.counts import BinCounts, Count, CountMin
from sqlenc.encoders.distribution import Quantile, TargetStats
from sqlenc.encoders.effects import GLMM, WOE, ProbabilityRatio
from sqlenc.encoders.fixed import Fixed
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.means import (
    BetaTarget,
    CatBoost,
    JamesStein,
    LeaveOneOut,
    MEstimate,
    SigmoidTarget,
    Target,
    TargetGroups,
)
from sqlenc.encoders.shared_options import (
    CodeOptions,
    NameOption,
    PoolingOptions,
    SupervisedOptions,
)
from sqlenc.errors import (
    DatabaseError,
    DataError,
    FormatError,
    PlanError,
    SqlencError,
    UnsupportedError,
)
from sqlenc.export.dbt.changes import Changes
from sqlenc.export.deploying.lifecycle import deployments, rollback, undeploy
from sqlenc.model import Model, diff
from sqlenc.parity.verification import Difference, Verification
from sqlenc.plan import Plan, load
from sqlenc.reporting.comparison import Diff, KeyDiff, Move
from sqlenc.reporting.summary import KeySummary, Summary
from sqlenc.schemes.folds import KFold, NestedKFold
from sqlenc.schemes.rows import Ordered, OtherRows
from sqlenc.schemes.time import Holdout, PointInTime
from sqlenc.sql.dialects import register_md5

__all__ = [
    "GLMM",
    "WOE",
    "BackwardDifference",
    "BaseN",
    "BetaTarget",
    "BinCounts",
    "Binary",
    "Bucket",
    "CatBoost",
    "Changes",
    "CodeOptions",
    "Count",
    "CountMin",
    "Cross",
    "DataError",
    "DatabaseError",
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
    "SigmoidTarget",
    "SqlencError",
    "Summary",
    "SupervisedOptions",
    "Target",
    "TargetGroups",
    "TargetStats",
    "UnsupportedError",
    "Verification",
    "deployments",
    "diff",
    "load",
    "register_md5",
    "rollback",
    "undeploy",
    "verify_engine",
]

"""Fit categorical encoders once, and get the same features from SQL on every engine."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sqlenc.adapters.fitted_encoders import from_fitted as from_fitted
    from sqlenc.api import *  # noqa: F403
    from sqlenc.suggestion import suggest as suggest
else:
    # The names load on first use, so that `sqlenc --help` need not wait for DuckDB and sqlglot,
    # nor a fit for pandas and YAML.
    _HOMES = {"from_fitted": "adapters.fitted_encoders", "suggest": "suggestion"}
    _HOMES |= dict.fromkeys(
        ("deployments", "diff", "load", "register_md5", "rollback", "undeploy", "verify_engine"),
        "api",
    )

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return sorted({*importlib.import_module("sqlenc.api").__all__, *_HOMES})
        if name[:1].isupper() or name in _HOMES:
            home = importlib.import_module(f"sqlenc.{_HOMES.get(name, 'api')}")
            if hasattr(home, name):
                return getattr(home, name)
        raise AttributeError(f"module 'sqlenc' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]

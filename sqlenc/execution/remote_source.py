"""A source in another engine, checked before SQL is written for it."""

from collections.abc import Sequence

from sqlenc.backends.database import Database
from sqlenc.backends.remote import RemoteRows, open_remote
from sqlenc.compiler.select import check_kept
from sqlenc.fitting.source_checks import check_values
from sqlenc.state.fitted import Fitted


def checked_source(
    fitted: Fitted,
    database: Database,
    source: str,
    *,
    training: bool,
    keep: Sequence[str] | None,
    history: str | None,
    long: bool = False,
) -> RemoteRows:
    read = fitted.columns_to_encode(training, history is not None, long)
    rows = open_remote(database, source, list(dict.fromkeys([*read, *(keep or ())])))
    check_values(fitted, rows)
    if history is not None:
        check_values(fitted, open_remote(database, history, fitted.history_columns))
    if keep is None and not long:
        check_kept(fitted.feature_names, fitted.plan.without_dropped(rows.columns))
    return rows

"""The schemes as loops over rows, written from their descriptions in the manual."""

import hashlib

import numpy as np
import pandas as pd

import sqlenc as se

PRIME = 2**31 - 1


def remainder(value, modulus):
    """SQL's %, which keeps the sign."""
    return abs(value) % modulus * (1 if value >= 0 else -1)


def serial(value):
    if isinstance(value, str):
        return int(hashlib.md5(value.encode()).hexdigest()[:8], 16)
    return -1 if pd.isna(value) else int(value)


def shuffled(values, purpose, seed=0):
    digest = hashlib.sha256(f"{seed}:{purpose}".encode()).digest()
    a, b, c = (int.from_bytes(digest[at : at + 8]) % (PRIME - 1) + 1 for at in (0, 8, 16))

    def one(value):
        x = remainder(serial(value), PRIME)
        return abs(remainder(remainder(x * a + b, PRIME) * x + c, PRIME))

    return np.array([one(value) for value in values])


def folds_of(scheme, rows, fitted, count, purpose):
    """The fitted groups, of which these tests have few, are dealt out in a seeded order."""
    hashed = shuffled(rows[scheme.by or "id"], purpose) % count
    if scheme.by is None:
        return hashed
    groups = set(map(serial, fitted[scheme.by][(fitted.w > 0) & fitted.y.notna()]))
    deck = sorted(groups, key=lambda g: hashlib.sha256(f"0:{purpose}:{g}".encode()).digest())
    each = zip(map(serial, rows[scheme.by]), hashed, strict=True)
    return np.array([deck.index(group) % count if group in deck else fold for group, fold in each])


def past(scheme, counted, time, *, of_targets):
    """How much each row counts for a new one at `time`, under PointInTime."""
    now = time // scheme.refresh * scheme.refresh if scheme.refresh else time
    age = now - (scheme.delay or 0) - counted[scheme.column].to_numpy()
    visible = (age > 0) & (age <= (scheme.window or np.inf))
    if scheme.known_at and of_targets:
        visible &= counted[scheme.known_at].to_numpy(float, na_value=np.inf) < now
    return visible * 0.5 ** (np.abs(age) / (scheme.half_life or np.inf))


def has_nothing_to_count(scheme, rows, fitted):
    """Whether every row, or all the rows of some fold that counts, would see no target."""
    counts = ((rows.w > 0) & rows.y.notna()).to_numpy()
    if isinstance(scheme, se.OtherRows) or (isinstance(scheme, se.Ordered) and not scheme.by):
        return False
    seen = [
        any((v * counts).any() for v in views(scheme, rows, at, rows, fitted))
        for at in range(len(rows))
    ]
    return not any(
        np.array(seen)[counts] if isinstance(scheme, se.KFold | se.NestedKFold) else seen
    )


def views(scheme, rows, row, counted, fitted):
    """For each view, how much every row of `counted` counts for one of `rows`."""
    both = pd.concat([counted, rows.iloc[[row]]])

    def split(values):
        values = np.asarray(values)
        return values[:-1], values[-1]

    if isinstance(scheme, se.KFold):
        folds, own = split(
            both[scheme.column]
            if scheme.column
            else folds_of(scheme, both, fitted, scheme.folds, "fold")
        )
        return [folds != own]
    if isinstance(scheme, se.NestedKFold):
        folds, own = split(folds_of(scheme, both, fitted, scheme.outer, "fold"))
        inner = folds_of(scheme, counted, fitted, scheme.inner, "inner fold")
        return [(folds != own) & (inner != at) for at in range(scheme.inner)]
    if isinstance(scheme, se.OtherRows):
        return [np.not_equal(*split(both.id))]
    if isinstance(scheme, se.Ordered):
        orders = (
            [both[scheme.by]]
            if scheme.by
            else [shuffled(both.id, f"order {at}") for at in range(scheme.permutations)]
        )
        return [np.less(*split(order)) for order in orders]
    times, own = split(both[scheme.column])
    if isinstance(scheme, se.Holdout):
        return [(times < scheme.cutoff) & (own >= scheme.cutoff)]
    return [past(scheme, counted, own, of_targets=True)]


def expected(scheme, rows, fitted, counted, m):
    """Target(smoothing=m) and BinCounts' total, for the columns k, y and w."""
    scale = 1 / fitted.w.mean()
    weight, y = (
        (counted.w * scale * counted.y.notna()).to_numpy(float),
        counted.y.fillna(0).to_numpy(float),
    )
    fitted_n = (fitted.w * scale * fitted.y.notna()).sum()
    means, totals = [], []
    for row in range(len(rows)):
        key = rows.k.iloc[row]
        same = (counted.k.isna() if pd.isna(key) else counted.k == key).to_numpy(bool)
        row_means, row_totals = [], []
        for share in views(scheme, rows, row, counted, fitted):
            seen = weight * share
            prior = seen @ y / seen.sum() if seen.sum() else np.nan
            if isinstance(scheme, se.Ordered | se.OtherRows):
                prior = (fitted.w * scale * fitted.y).sum() / fitted_n
            n = seen[same].sum()
            row_means.append((seen[same] @ y[same] + m * prior) / (n + m) if n else prior)
            if not isinstance(scheme, se.PointInTime | se.OtherRows):
                n = n * fitted_n / seen.sum() if seen.sum() else np.nan
            row_totals.append(n)
        means.append(pd.Series(row_means).mean())
        totals.append(pd.Series(row_totals).mean())
    return np.array(means), np.array(totals)

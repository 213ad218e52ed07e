"""Works out the serving features of each level. That happens once, and engines get the results."""

import functools
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.backends.memory import evaluate, named_columns
from sqlenc.backends.threads import side_by_side
from sqlenc.compiler import codes, serving
from sqlenc.compiler.formulas import Formulas
from sqlenc.compiler.lookups import SEEN, Lookup
from sqlenc.execution.batches import batches, formula_of, split
from sqlenc.execution.level_rows import of_each_level
from sqlenc.fitting.formula_rows import needs_own_sums_only, on_own_sums
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup, StatisticGroup

Made = dict[FeatureGroup, Lookup]


def _lookup(fitted: Fitted, group: FeatureGroup, levels: pa.Table, unseen: pa.Table) -> Lookup:
    name, parts = f"{fitted.layout.labels[group]}_lookup", group.groupings[0].parts
    return Lookup(name, parts, levels, unseen.to_pylist()[0])


def _of_code(fitted: Fitted, group: CodeGroup) -> Made:
    numbers = codes.code_numbers(fitted, group)
    found = of_each_level(numbers, codes.code_features(fitted, group, numbers))
    keys, features = numbers.table.select(range(len(numbers.parts))), found[:-1]
    levels = pa.table(named_columns(keys) | named_columns(features))
    return {group: _lookup(fitted, group, levels, found[-1:])}


def _by_itself(fitted: Fitted, group: FeatureGroup) -> Made:
    if isinstance(group, CodeGroup):
        return _of_code(fitted, group)
    assert isinstance(group, StatisticGroup)
    query, formulas = Query(DUCKDB), Formulas(fitted)
    select = serving.level_select(query, fitted, group, formulas, formulas.features(group))
    found = evaluate(query, select)
    seen, table = pc.equal(found[SEEN], pa.scalar(1)), found.drop_columns([SEEN])
    features = table.select(range(len(group.groupings[0].parts), table.num_columns))
    return {group: _lookup(fitted, group, table.filter(seen), features.filter(pc.invert(seen)))}


def _by_formula(fitted: Fitted, groups: Sequence[StatisticGroup]) -> Made:
    """For levels that need only their own sums, so that no key has to pass through DuckDB."""
    formulas, first, made = Formulas(fitted), groups[0], Made()
    tables, names = [fitted.stats[g.groupings[0]] for g in groups], serving.sum_names(fitted, first)
    no_rows = pa.table({name: [0.0] for name in names})
    sums = pa.concat_tables([no_rows, *(table.select(names) for table in tables)])
    found = on_own_sums(fitted, first, formulas, formulas.features(first))(sums.combine_chunks())
    unseen, *each = split(found, [1, *map(len, tables)])
    for group, stats, features in zip(groups, tables, each, strict=True):
        keys, own = fitted.layout.aliases(group.groupings[0].parts), list(fitted.names[group])
        levels = pa.table([*stats.select(keys).columns, *features.columns], names=[*keys, *own])
        made[group] = _lookup(fitted, group, levels, unseen.rename_columns(own))
    return made


def level_features(fitted: Fitted, groups: Sequence[FeatureGroup]) -> Made:
    plain = {
        group: len(fitted.sums[group.groupings[0]])
        for group in groups
        if isinstance(group, StatisticGroup) and needs_own_sums_only(group)
    }
    alike = batches((group, formula_of(fitted, group), rows) for group, rows in plain.items())
    jobs = [
        *(functools.partial(_by_formula, fitted, batch) for batch in alike),
        *(functools.partial(_by_itself, fitted, group) for group in groups if group not in plain),
    ]
    levels = sum(len(fitted.sums[group.groupings[0]]) for group in groups)
    each = side_by_side(jobs, rows=levels)
    return {group: lookup for made in each for group, lookup in made.items()}

-- Features.
-- Compiled for snowflake by sqlenc, from model 00b532b8f355 (4 rows, 12 features).
WITH keyed_rows AS (
  /* Each row, with its keys */
  SELECT
    src.*,
    COLLATE(
      CASE
        WHEN COLLATE(src."CITY"::VARCHAR, '') IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
        THEN NULL
        ELSE src."CITY"::VARCHAR
      END,
      ''
    ) AS city__key,
    NULLIF(src."SIZE"::DOUBLE, 'NaN'::DOUBLE) AS size__key,
    COLLATE(
      COALESCE(
        REPLACE(
          REPLACE(
            COLLATE(
              CASE
                WHEN COLLATE(src."CITY"::VARCHAR, '') IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
                THEN NULL
                ELSE src."CITY"::VARCHAR
              END,
              ''
            ),
            '~',
            '~~'
          ),
          '|',
          '~|'
        ),
        '~0'
      ) || '|' || COALESCE(CAST(CAST(NULLIF(src."SIZE"::DOUBLE, 'NaN'::DOUBLE) AS BIGINT) AS VARCHAR), '~0'),
      ''
    ) AS city_size__text,
    COLLATE(
      ' ' || REPLACE(
        COLLATE(
          COALESCE(
            CASE
              WHEN COLLATE(src."TEXT"::VARCHAR, '') IN ('NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
              THEN NULL
              ELSE src."TEXT"::VARCHAR
            END,
            ''
          ),
          ''
        ),
        ' ',
        '  '
      ) || ' =',
      ''
    ) AS text__words
  FROM analytics.shops AS src
), prepared_rows AS (
  /* Each row, with what the steps below need of it */
  SELECT
    src.*,
    CAST(MOD(TO_NUMBER(SUBSTRING(MD5(src.city_size__text), 1, 8), 'XXXXXXXX'), 2) AS BIGINT) AS city_size__bucket,
    CASE
      WHEN SUBSTRING(MD5(src.city_size__text), 9, 1) IN ('1', '3', '5', '7', '9', 'b', 'd', 'f')
      THEN 1
      ELSE -1
    END AS city_size__sign
  FROM keyed_rows AS src
), by_size AS (
  /* What the fit found for each level */
  SELECT
    column1::DOUBLE AS size__key,
    column2 AS code
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 3)
  ) AS v
), by_zip AS (
  /* What the fit found for each level */
  SELECT
    column1 AS zip__key,
    column2 AS zip_count
  FROM (VALUES
    ('10', 2),
    ('20', 1),
    ('30', 1)
  ) AS v
), by_is_open_day AS (
  /* What the fit found for each level */
  SELECT
    column1 AS is_open__key,
    column2 AS day__key,
    column3 AS is_open_day_count
  FROM (VALUES
    ('false', '2024-01-05', 1),
    ('true', '2024-01-05', 2),
    (NULL, '2024-01-05', 1)
  ) AS v
)
SELECT
  src.* EXCLUDE (city__key, size__key, city_size__text, text__words, city_size__bucket, city_size__sign),
  IFF(city__key = 'O\'Brien', 1, 0) AS "CITY_O_BRIEN",
  IFF(city__key = 'back\\', 1, 0) AS "CITY_BACK",
  IFF(city__key = '東京 ', 1, 0) AS "city_東京",
  IFF(city__key IS NULL, 1, 0) AS "CITY_NULL",
  CAST(FLOOR(
    CAST(MOD(
      CASE
        WHEN by_size.code IS NOT NULL
        THEN by_size.code
        ELSE CAST('sqlenc: A level was not fitted: \'size\' is (' || COALESCE(src.size__key::VARCHAR, 'NULL') || '). Fit again, or leave out unseen=error.' AS INT)
      END,
      9
    ) AS DOUBLE) / 3
  ) AS INT) AS "SIZE_DIGIT_0",
  CAST(FLOOR(
    CAST(MOD(
      CASE
        WHEN by_size.code IS NOT NULL
        THEN by_size.code
        ELSE CAST('sqlenc: A level was not fitted: \'size\' is (' || COALESCE(src.size__key::VARCHAR, 'NULL') || '). Fit again, or leave out unseen=error.' AS INT)
      END,
      3
    ) AS DOUBLE) / 1
  ) AS INT) AS "SIZE_DIGIT_1",
  COALESCE(by_zip.zip_count, 0) AS "ZIP_COUNT",
  COALESCE(by_is_open_day.is_open_day_count, 0) AS "IS_OPEN_DAY_COUNT",
  CASE WHEN city_size__bucket = 0 THEN city_size__sign ELSE 0 END AS "CITY_SIZE_HASH_0",
  CASE WHEN city_size__bucket = 1 THEN city_size__sign ELSE 0 END AS "CITY_SIZE_HASH_1",
  IFF(CHARINDEX(' a ', text__words) > 0, 1, 0) AS "TEXT_A",
  IFF(CHARINDEX(' b ', text__words) > 0, 1, 0) AS "TEXT_B"
FROM prepared_rows AS src
LEFT JOIN by_size
  ON src.size__key IS NOT DISTINCT FROM by_size.size__key
LEFT JOIN by_zip
  ON COLLATE(
    CASE
      WHEN TYPEOF(TO_VARIANT(src."ZIP")) <> 'VARCHAR'
      THEN RTRIM(RTRIM(CAST(src."ZIP"::DECIMAL(38, 9) AS VARCHAR), '0'), '.')
      ELSE CASE
        WHEN COLLATE(src."ZIP"::VARCHAR, '') LIKE '\x25.0'
        THEN SUBSTRING(src."ZIP"::VARCHAR, 1, LENGTH(src."ZIP"::VARCHAR) - 2)
        ELSE src."ZIP"::VARCHAR
      END
    END,
    ''
  ) = by_zip.zip__key
LEFT JOIN by_is_open_day
  ON COLLATE(
    COALESCE(
      CASE
        WHEN COLLATE(LOWER(TRIM(src."Is Open"::VARCHAR)), '') IN ('true', 't', 'yes', 'y', '1', '1.0')
        THEN 'true'
        WHEN COLLATE(LOWER(TRIM(src."Is Open"::VARCHAR)), '') IN ('false', 'f', 'no', 'n', '0', '0.0')
        THEN 'false'
      END,
      CAST(NULLIF(
        CAST(CASE
          WHEN CASE
            WHEN COLLATE(LOWER(TRIM(src."Is Open"::VARCHAR)), '') IN ('true', 't', 'yes', 'y', '1', '1.0')
            THEN 'true'
            WHEN COLLATE(LOWER(TRIM(src."Is Open"::VARCHAR)), '') IN ('false', 'f', 'no', 'n', '0', '0.0')
            THEN 'false'
          END IS NOT NULL
          OR COALESCE(LOWER(TRIM(src."Is Open"::VARCHAR)), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', '\\n')
          THEN '0'
          ELSE 'sqlenc: Column \'Is Open\' holds ' || COALESCE(src."Is Open"::VARCHAR, 'NULL') || ', which is not true or false. Correct it.'
        END AS INT),
        0
      ) AS VARCHAR)
    ),
    ''
  ) IS NOT DISTINCT FROM by_is_open_day.is_open__key
  AND COLLATE(
    COALESCE(
      CASE
        WHEN TYPEOF(TO_VARIANT(src."DAY")) <> 'VARCHAR' OR COLLATE(src."DAY"::VARCHAR, '') LIKE '____-__-__\x25'
        THEN TO_CHAR(src."DAY"::DATE, 'YYYY-MM-DD')
      END,
      CAST(NULLIF(
        CAST(CASE
          WHEN CASE
            WHEN TYPEOF(TO_VARIANT(src."DAY")) <> 'VARCHAR' OR COLLATE(src."DAY"::VARCHAR, '') LIKE '____-__-__\x25'
            THEN TO_CHAR(src."DAY"::DATE, 'YYYY-MM-DD')
          END IS NOT NULL
          OR COALESCE(LOWER(TRIM(src."DAY"::VARCHAR)), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', '\\n')
          THEN '0'
          ELSE 'sqlenc: Column \'day\' holds ' || COALESCE(src."DAY"::VARCHAR, 'NULL') || ', which is not a date. Write it as 2024-01-31.'
        END AS INT),
        0
      ) AS VARCHAR)
    ),
    ''
  ) = by_is_open_day.day__key;

-- Training features. The source must be the whole training set.
-- KFold(folds=5), PointInTime(column=ts, delay=1d, window=9d, half_life=2d), seed 0.
-- Compiled for snowflake by sqlenc, from model f0946ddf3cff (4 rows, 4 features).
WITH keyed_rows AS (
  /* Each row, with its keys */
  SELECT
    src.*,
    TO_NUMBER(SUBSTRING(MD5(src."ID"::VARCHAR), 1, 8), 'XXXXXXXX') AS id__serial,
    COLLATE(
      CASE
        WHEN COLLATE(src."CITY"::VARCHAR, '') IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
        THEN NULL
        ELSE src."CITY"::VARCHAR
      END,
      ''
    ) AS city__key,
    NULLIF(src."SIZE"::DOUBLE, 'NaN'::DOUBLE) AS size__key,
    COALESCE(
      CASE
        WHEN TYPEOF(TO_VARIANT(src."TS")) <> 'VARCHAR' OR COLLATE(src."TS"::VARCHAR, '') LIKE '____-__-__\x25'
        THEN DATE_PART('epoch_microsecond', DATEADD('microsecond', 0, src."TS"))
      END,
      NULLIF(
        CAST(CASE
          WHEN CASE
            WHEN TYPEOF(TO_VARIANT(src."TS")) <> 'VARCHAR' OR COLLATE(src."TS"::VARCHAR, '') LIKE '____-__-__\x25'
            THEN DATE_PART('epoch_microsecond', DATEADD('microsecond', 0, src."TS"))
          END IS NOT NULL
          OR COALESCE(LOWER(TRIM(src."TS"::VARCHAR)), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', '\\n')
          THEN '0'
          ELSE 'sqlenc: Column \'ts\' holds ' || COALESCE(src."TS"::VARCHAR, 'NULL') || ', which is not a time. Write it as 2024-01-31.'
        END AS INT),
        0
      )
    ) AS row__moment
  FROM analytics.shops AS src
), prepared_rows AS (
  /* Each row, with what the steps below need of it */
  SELECT
    src.*,
    MOD(
      ABS(
        MOD(
          (MOD((MOD(src.id__serial, 2147483647)) * 1813694098 + 2102784856, 2147483647)) * (MOD(src.id__serial, 2147483647)) + 327538629,
          2147483647
        )
      ),
      5
    ) AS row__fold
  FROM keyed_rows AS src
), training_rows AS (
  /* The rows to count, with the target as y */
  SELECT
    src.city__key,
    src.size__key,
    src.row__fold AS fold,
    src.id__serial AS row_serial,
    NULLIF(src."Y"::DOUBLE, 'NaN'::DOUBLE) AS y
  FROM prepared_rows AS src
  WHERE
    src.row__fold IS NOT NULL
), city_sigmoid_targ_sizes AS (
  /* The size of each level */
  SELECT
    city__key,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows
  GROUP BY
    city__key
), city_sigmoid_targ_ranks AS (
  /* Each level among the others */
  SELECT
    *,
    ROW_NUMBER() OVER (ORDER BY FLOOR(weight * 1000000 + '0.5'::DOUBLE) DESC, IFF(city__key IS NULL, 1, 0), city__key) AS size_rank,
    SUM(IFF(weight > 0, 1, 0)) OVER () AS level_count
  FROM city_sigmoid_targ_sizes
), city_sigmoid_targ_flags AS (
  /* Which levels are rare, and so pooled */
  SELECT
    *,
    CAST(CASE WHEN (size_rank < 3 OR level_count <= 3) AND weight > 0 THEN 0 ELSE 1 END AS INT) AS pooled
  FROM city_sigmoid_targ_ranks
), city_sigmoid_targ_rows AS (
  /* The rows, with the rare levels as one */
  SELECT
    training_rows.*,
    CASE WHEN city_sigmoid_targ_flags.pooled = 0 THEN training_rows.city__key END AS city__key_kept,
    city_sigmoid_targ_flags.pooled
  FROM training_rows
  LEFT JOIN city_sigmoid_targ_flags
    ON training_rows.city__key IS NOT DISTINCT FROM city_sigmoid_targ_flags.city__key
), city_by_fold AS (
  /* The sums of each level, by fold */
  SELECT
    city__key_kept,
    pooled,
    fold,
    CAST(COUNT(y) AS DOUBLE) AS own_n,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS own_s
  FROM city_sigmoid_targ_rows
  GROUP BY
    city__key_kept,
    pooled,
    fold
), city_other_folds AS (
  /* For each, the sums of the other folds */
  SELECT
    city__key_kept,
    pooled,
    fold,
    SUM(own_n) OVER (PARTITION BY city__key_kept, pooled) - own_n AS n,
    COALESCE(
      SUM(own_s) OVER (PARTITION BY city__key_kept, pooled ORDER BY fold ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
      0
    ) + COALESCE(
      SUM(own_s) OVER (
        PARTITION BY city__key_kept, pooled
        ORDER BY fold DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ),
      0
    ) AS s
  FROM city_by_fold
), overall_by_fold AS (
  /* The sums of all rows, by fold */
  SELECT
    fold,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS own_s,
    CAST(COUNT(y) AS DOUBLE) AS own_n
  FROM training_rows
  GROUP BY
    fold
), overall_other_folds AS (
  /* For each, the sums of the other folds */
  SELECT
    fold,
    COALESCE(SUM(own_s) OVER (ORDER BY fold ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) + COALESCE(SUM(own_s) OVER (ORDER BY fold DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS s,
    SUM(own_n) OVER () - own_n AS n
  FROM overall_by_fold
), city_cells AS (
  /* Each case that needs features */
  SELECT DISTINCT
    city__key,
    fold,
    row_serial,
    city__key_kept,
    pooled
  FROM city_sigmoid_targ_rows
), city_inputs AS (
  /* The sums that the formulas read */
  SELECT
    cell.city__key,
    cell.fold,
    cell.row_serial,
    sums_0.n,
    CASE
      WHEN sums_0.n > 0
      THEN sums_0.s + LN(
        CAST(ABS(
          MOD(
            (MOD((MOD(cell.row_serial, 2147483647)) * 1119211633 + 752163594, 2147483647)) * (MOD(cell.row_serial, 2147483647)) + 1001772138,
            2147483647
          )
        ) + 1 AS DOUBLE) / (ABS(MOD((MOD((MOD(cell.row_serial, 2147483647)) * 1454931153 + 302573031, 2147483647)) * (MOD(cell.row_serial, 2147483647)) + 1101686426, 2147483647)) + 1)
      ) * '1.0'::DOUBLE
      ELSE 0
    END AS s,
    overall.s AS all_s,
    overall.n AS all_n,
    cell.pooled
  FROM city_cells AS cell
  LEFT JOIN city_other_folds AS sums_0
    ON cell.city__key_kept IS NOT DISTINCT FROM sums_0.city__key_kept
    AND cell.pooled IS NOT DISTINCT FROM sums_0.pooled
    AND cell.fold = sums_0.fold
  LEFT JOIN overall_other_folds AS overall
    ON cell.fold = overall.fold
), city_step_1 AS (
  /* Values that later steps use more than once */
  SELECT
    *,
    1 / (1 + EXP(-LEAST(GREATEST((n - 20) / 10, -100), 100))) AS trust
  FROM city_inputs
), city_features AS (
  /* The features, from those sums */
  SELECT
    city__key,
    fold,
    row_serial,
    CASE
      WHEN n > 0
      THEN trust * (s / NULLIF(n, 0)) + (1 - trust) * (all_s / NULLIF(all_n, 0))
      ELSE all_s / NULLIF(all_n, 0)
    END AS city_sigmoid
  FROM city_step_1
), each_fold AS (
  /* The numbers from 0 to 4 */
  SELECT
    v.column1::INT AS place
  FROM (VALUES
    (0),
    (1),
    (2),
    (3),
    (4)
  ) AS v
), size_visible AS (
  /* The rows again for each fold or period, without the targets that it may not see */
  SELECT
    training_rows.size__key,
    each_fold.place AS fold,
    CASE WHEN training_rows.fold <> each_fold.place THEN training_rows.y END AS y
  FROM training_rows
  CROSS JOIN each_fold
), size_values AS (
  /* A histogram of each level's targets */
  SELECT
    size__key,
    fold,
    y,
    CAST(COUNT(y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS s,
    CAST(COALESCE(SUM(y * y), 0) AS DOUBLE) AS s2,
    CAST(COALESCE(SUM(y * y * y), 0) AS DOUBLE) AS s3
  FROM size_visible
  GROUP BY
    size__key,
    fold,
    y
), size_ranked AS (
  /* How far each value reaches in order of size */
  SELECT
    *,
    n AS height,
    SUM(n) OVER (PARTITION BY size__key, fold ORDER BY y ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS reach,
    SUM(n) OVER (PARTITION BY size__key, fold) AS whole,
    MAX(n) OVER (PARTITION BY size__key, fold) AS tallest
  FROM size_values
), size_stats AS (
  /* The stats of those targets */
  SELECT
    size__key,
    fold,
    SUM(size_ranked.n) AS n,
    SUM(size_ranked.s) AS s,
    SUM(size_ranked.s2) AS s2,
    SUM(size_ranked.s3) AS s3,
    SUM(
      y * GREATEST(
        LEAST(reach, GREATEST(whole - 1, 0) * '0.5'::DOUBLE + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * '0.5'::DOUBLE),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(reach, GREATEST(whole - 1, 0) * '0.5'::DOUBLE + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * '0.5'::DOUBLE),
          0
        )
      ),
      0
    ) AS q0_5
  FROM size_ranked
  GROUP BY
    size__key,
    fold
), overall_visible AS (
  /* The rows again for each fold or period, without the targets that it may not see */
  SELECT
    each_fold.place AS fold,
    CASE WHEN training_rows.fold <> each_fold.place THEN training_rows.y END AS y
  FROM training_rows
  CROSS JOIN each_fold
), overall_values AS (
  /* A histogram of each level's targets */
  SELECT
    fold,
    y,
    CAST(COUNT(y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS s,
    CAST(COALESCE(SUM(y * y), 0) AS DOUBLE) AS s2,
    CAST(COALESCE(SUM(y * y * y), 0) AS DOUBLE) AS s3
  FROM overall_visible
  GROUP BY
    fold,
    y
), overall_ranked AS (
  /* How far each value reaches in order of size */
  SELECT
    *,
    n AS height,
    SUM(n) OVER (PARTITION BY fold ORDER BY y ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS reach,
    SUM(n) OVER (PARTITION BY fold) AS whole,
    MAX(n) OVER (PARTITION BY fold) AS tallest
  FROM overall_values
), overall_stats AS (
  /* The stats of those targets */
  SELECT
    fold,
    SUM(overall_ranked.n) AS n,
    SUM(overall_ranked.s) AS s,
    SUM(overall_ranked.s2) AS s2,
    SUM(overall_ranked.s3) AS s3,
    SUM(
      y * GREATEST(
        LEAST(reach, GREATEST(whole - 1, 0) * '0.5'::DOUBLE + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * '0.5'::DOUBLE),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(reach, GREATEST(whole - 1, 0) * '0.5'::DOUBLE + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * '0.5'::DOUBLE),
          0
        )
      ),
      0
    ) AS q0_5
  FROM overall_ranked
  GROUP BY
    fold
), size_inputs AS (
  /* The sums that the formulas read */
  SELECT
    cell.size__key,
    cell.fold,
    cell.n,
    cell.s,
    cell.s2,
    cell.s3,
    overall.n AS all_n,
    overall.s AS all_s,
    overall.s2 AS all_s2,
    overall.s3 AS all_s3,
    cell.q0_5,
    overall.q0_5 AS all_q0_5
  FROM size_stats AS cell
  LEFT JOIN overall_stats AS overall
    ON cell.fold = overall.fold
), size_step_1 AS (
  /* Values that later steps use more than once */
  SELECT
    *,
    s / NULLIF(n, 0) AS mean_y,
    all_s / NULLIF(all_n, 0) AS mean_y_2
  FROM size_inputs
), size_step_2 AS (
  /* Values that later steps use more than once */
  SELECT DISTINCT
    *,
    CASE WHEN s2 - mean_y * s > ABS(s2) * '1e-13'::DOUBLE THEN s2 - mean_y * s ELSE 0 END AS m2,
    CASE
      WHEN all_s2 - mean_y_2 * all_s > ABS(all_s2) * '1e-13'::DOUBLE
      THEN all_s2 - mean_y_2 * all_s
      ELSE 0
    END AS m2_2
  FROM size_step_1
), size_features AS (
  /* The features, from those sums */
  SELECT
    size__key,
    fold,
    CASE WHEN n > 0 THEN q0_5 ELSE all_q0_5 END AS size_median,
    CASE
      WHEN n >= 3
      THEN COALESCE(
        n * SQRT(GREATEST(n - 1, 0) / NULLIF(m2, 0)) * (s3 - mean_y * (s2 * 3 - mean_y * s * 2)) / NULLIF((n - 2) * m2, 0),
        0
      )
      WHEN all_n >= 3
      THEN COALESCE(
        all_n * SQRT(GREATEST(all_n - 1, 0) / NULLIF(m2_2, 0)) * (all_s3 - mean_y_2 * (all_s2 * 3 - mean_y_2 * all_s * 2)) / NULLIF((all_n - 2) * m2_2, 0),
        0
      )
    END AS size_skewness
  FROM size_step_2
), training_rows_2 AS (
  /* The rows to count, with the target as y */
  SELECT
    src.size__key,
    src.row__moment AS moment,
    NULLIF(src."Y"::DOUBLE, 'NaN'::DOUBLE) AS y
  FROM prepared_rows AS src
  WHERE
    src.row__moment IS NOT NULL
), size_by_moment AS (
  /* The sums of each level, by moment */
  SELECT
    size__key,
    moment,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows_2
  GROUP BY
    size__key,
    moment
), turns AS (
  /* A moment reads the past (0), joins it (1) and leaves it (2); a day is 86400000000 microseconds */
  SELECT
    0 AS turn,
    0 AS due_after,
    0 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    1 AS turn,
    1 * 86400000000 AS due_after,
    1 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    1 AS turn,
    1 * 86400000000 AS due_after,
    1 AS effect,
    1 AS next_era
  UNION ALL
  SELECT
    2 AS turn,
    10 * 86400000000 AS due_after,
    -1 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    2 AS turn,
    10 * 86400000000 AS due_after,
    -1 AS effect,
    1 AS next_era
), size_events AS (
  /* Those events, and when each is due */
  SELECT
    size_by_moment.*,
    size_by_moment.moment + turns.due_after AS due,
    turns.turn,
    turns.effect,
    CAST(FLOOR(
      CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END AS DOUBLE) / 17280000000000
    ) AS BIGINT) + turns.next_era AS era,
    POWER(
      CAST(2 AS DOUBLE),
      CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END - (CAST(FLOOR(CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END AS DOUBLE) / 17280000000000) AS BIGINT) + turns.next_era) * 17280000000000 AS DOUBLE) / 172800000000
    ) AS growth
  FROM size_by_moment
  CROSS JOIN turns
), size_running AS (
  /* A running sum over the events */
  SELECT
    size__key,
    moment,
    turn,
    CASE
      WHEN SUM(IFF(size_events.weight <> 0, 1, 0) * effect) OVER (PARTITION BY size__key, era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) > 0
      THEN SUM(size_events.weight * growth * effect) OVER (PARTITION BY size__key, era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) / growth
      ELSE 0
    END AS weight
  FROM size_events
), size_past AS (
  /* For each moment, the sums of the past that it may count */
  SELECT
    size__key,
    moment,
    weight
  FROM size_running
  WHERE
    turn < 1
), size_features_2 AS (
  /* The features, from those sums */
  SELECT
    cell.size__key,
    cell.moment,
    LN(cell.weight + 1) AS size_count_9d_hl2d
  FROM size_past AS cell
)
SELECT
  src.* EXCLUDE (id__serial, city__key, size__key, row__moment, row__fold),
  city_features.city_sigmoid AS "CITY_SIGMOID",
  size_features.size_median AS "SIZE_MEDIAN",
  size_features.size_skewness AS "SIZE_SKEWNESS",
  size_features_2.size_count_9d_hl2d AS "SIZE_COUNT_9D_HL2D"
FROM prepared_rows AS src
LEFT JOIN city_features
  ON src.city__key IS NOT DISTINCT FROM city_features.city__key
  AND src.row__fold = city_features.fold
  AND src.id__serial = city_features.row_serial
LEFT JOIN size_features
  ON src.size__key IS NOT DISTINCT FROM size_features.size__key AND src.row__fold = size_features.fold
LEFT JOIN size_features_2
  ON src.size__key IS NOT DISTINCT FROM size_features_2.size__key
  AND src.row__moment = size_features_2.moment;

-- Features.
-- Compiled for snowflake by sqlenc, from model c56813187de4 (4 rows, 2 features).
WITH source_rows AS (
  /* The rows as given */
  SELECT * FROM shops
), by_size AS (
  /* What the fit found for each level */
  SELECT
    column1::DOUBLE AS size__key,
    column2 AS slot
  FROM (VALUES
    (1, 0),
    (2, -2),
    (NULL, 1)
  ) AS v
), entry_numbers AS (
  /* The numbers from 0 to 1 */
  SELECT
    v.column1::INT AS place
  FROM (VALUES
    (0),
    (1)
  ) AS v
), entries AS (
  /* Each row's features that are not 0 */
  SELECT
    COLLATE(src."ID"::VARCHAR, '') AS row_key,
    entry_numbers.place + 0 AS place,
    CAST(CASE entry_numbers.place
      WHEN 0
      THEN CAST(CASE WHEN COALESCE(by_size.slot, -1) = 0 THEN 1 WHEN COALESCE(by_size.slot, -1) = -2 THEN -1 ELSE 0 END AS DOUBLE)
      WHEN 1
      THEN CAST(IFF(COALESCE(by_size.slot, -1) = 1, 1, 0) AS DOUBLE)
    END AS DOUBLE) AS amount
  FROM source_rows AS src
  LEFT JOIN by_size
    ON NULLIF(src."SIZE"::DOUBLE, 'NaN'::DOUBLE) IS NOT DISTINCT FROM by_size.size__key
  CROSS JOIN entry_numbers
  WHERE
    entry_numbers.place + 0 >= 0
    AND COALESCE(
      CASE entry_numbers.place
        WHEN 0
        THEN CAST(CASE WHEN COALESCE(by_size.slot, -1) = 0 THEN 1 WHEN COALESCE(by_size.slot, -1) = -2 THEN -1 ELSE 0 END AS DOUBLE)
        WHEN 1
        THEN CAST(IFF(COALESCE(by_size.slot, -1) = 1, 1, 0) AS DOUBLE)
      END,
      1
    ) <> 0
)
SELECT
  row_key AS "ID",
  place AS "FEATURE",
  amount AS "VALUE"
FROM entries;

-- Self-check of sqlenc model 3b08b08f2d7f on snowflake, for serving.
-- No rows: this engine computes the same features as DuckDB. Otherwise each row is a difference.
WITH sample_rows AS (
  /* Made-up rows */
  SELECT
    column1 AS sample_row,
    column2 AS input_0
  FROM (VALUES
    (0, 1),
    (1, 2),
    (2, NULL),
    (3, NULL),
    (4, -987654321),
    (5, 0)
  ) AS v
), by_size AS (
  /* What the fit found for each level */
  SELECT
    column1::DOUBLE AS size__key,
    column2 AS size_count
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 1)
  ) AS v
), computed AS (
  /* The features on this engine */
  SELECT
    src.sample_row,
    COALESCE(by_size.size_count, 0) AS "SIZE_COUNT"
  FROM sample_rows AS src
  LEFT JOIN by_size
    ON NULLIF(src.input_0::DOUBLE, 'NaN'::DOUBLE) IS NOT DISTINCT FROM by_size.size__key
), answers AS (
  /* The features from DuckDB */
  SELECT
    column1 AS sample_row,
    column2::DOUBLE AS feature_0
  FROM (VALUES
    (0, '1.0'),
    (1, '2.0'),
    (2, '1.0'),
    (3, '1.0'),
    (4, '0.0'),
    (5, '0.0')
  ) AS v
), feature_numbers AS (
  /* The numbers from 0 to 0 */
  SELECT
    v.column1::INT AS place
  FROM (VALUES
    (0)
  ) AS v
), compared AS (
  /* Both, with a row for each feature */
  SELECT
    answers.sample_row,
    CASE WHEN feature_numbers.place = 0 THEN 'size_count' END AS feature,
    CASE WHEN feature_numbers.place = 0 THEN answers.feature_0 END AS expected,
    CASE WHEN feature_numbers.place = 0 THEN computed."SIZE_COUNT"::DOUBLE END AS actual,
    CASE WHEN feature_numbers.place = 0 THEN 0 END AS tolerant,
    COUNT(*) OVER () AS cell_count
  FROM answers
  LEFT JOIN computed
    ON answers.sample_row = computed.sample_row
  CROSS JOIN feature_numbers
)
SELECT
  sample_row,
  feature,
  expected,
  actual
FROM compared
WHERE
  (tolerant = 0 AND IFF(actual = expected OR (actual IS NULL AND expected IS NULL), 1, 0) = 0)
  OR (tolerant = 1 AND IFF(ABS(actual - expected) <= ABS(expected) * '1e-09'::DOUBLE + '1e-11'::DOUBLE OR (actual IS NULL AND expected IS NULL), 1, 0) = 0)
  OR cell_count <> 6;

-- Lookup tables of sqlenc model 1132489af84c, for snowflake.

CREATE TABLE analytics.sqlenc_1132489af84c_k_count_lookup (k__key VARCHAR, k_count BIGINT);

COPY INTO analytics.sqlenc_1132489af84c_k_count_lookup FROM '@stage/lookups/sqlenc_1132489af84c_k_count_lookup/rows.parquet' FILE_FORMAT = (TYPE = PARQUET NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE;

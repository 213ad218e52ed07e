-- Features.
-- Compiled for athena by sqlenc, from model 00b532b8f355 (4 rows, 12 features).
WITH by_size AS (
  /* What the fit found for each level */
  SELECT
    CAST(column1 AS DOUBLE) AS size__key,
    CAST(column2 AS INTEGER) AS code
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 3)
  ) AS v(column1, column2)
), by_zip AS (
  /* What the fit found for each level */
  SELECT
    CAST(column1 AS VARCHAR) AS zip__key,
    CAST(column2 AS BIGINT) AS zip_count
  FROM (VALUES
    ('10', 2),
    ('20', 1),
    ('30', 1)
  ) AS v(column1, column2)
), by_is_open_day AS (
  /* What the fit found for each level */
  SELECT
    CAST(column1 AS VARCHAR) AS is_open__key,
    CAST(column2 AS VARCHAR) AS day__key,
    CAST(column3 AS BIGINT) AS is_open_day_count
  FROM (VALUES
    ('false', '2024-01-05', 1),
    ('true', '2024-01-05', 2),
    (NULL, '2024-01-05', 1)
  ) AS v(column1, column2, column3)
)
SELECT
  src.*,
  CASE WHEN row__1.city__key = 'O''Brien' THEN 1 ELSE 0 END AS "city_o_brien",
  CASE WHEN row__1.city__key = ('back' || CHR(92)) THEN 1 ELSE 0 END AS "city_back",
  CASE WHEN row__1.city__key = '東京 ' THEN 1 ELSE 0 END AS "city_東京",
  CASE WHEN row__1.city__key IS NULL THEN 1 ELSE 0 END AS "city_null",
  CAST(FLOOR(
    CAST(MOD(
      CASE
        WHEN CASE WHEN row__1.size__key IS NULL THEN 3 ELSE by_size.code END IS NOT NULL
        THEN CASE WHEN row__1.size__key IS NULL THEN 3 ELSE by_size.code END
        ELSE CAST(FAIL(
          'sqlenc: A level was not fitted: ''size'' is (' || COALESCE(CAST(row__1.size__key AS VARCHAR), 'NULL') || '). Fit again, or leave out unseen=error.'
        ) AS INTEGER)
      END,
      9
    ) AS DOUBLE) / 3
  ) AS INTEGER) AS "size_digit_0",
  CAST(FLOOR(
    CAST(MOD(
      CASE
        WHEN CASE WHEN row__1.size__key IS NULL THEN 3 ELSE by_size.code END IS NOT NULL
        THEN CASE WHEN row__1.size__key IS NULL THEN 3 ELSE by_size.code END
        ELSE CAST(FAIL(
          'sqlenc: A level was not fitted: ''size'' is (' || COALESCE(CAST(row__1.size__key AS VARCHAR), 'NULL') || '). Fit again, or leave out unseen=error.'
        ) AS INTEGER)
      END,
      3
    ) AS DOUBLE) / 1
  ) AS INTEGER) AS "size_digit_1",
  COALESCE(by_zip.zip_count, 0) AS "zip_count",
  COALESCE(by_is_open_day.is_open_day_count, 0) AS "is_open_day_count",
  CASE WHEN row__2.city_size__bucket = 0 THEN row__2.city_size__sign ELSE 0 END AS "city_size_hash_0",
  CASE WHEN row__2.city_size__bucket = 1 THEN row__2.city_size__sign ELSE 0 END AS "city_size_hash_1",
  CASE WHEN STRPOS(row__1.text__words, ' a ') > 0 THEN 1 ELSE 0 END AS "text_a",
  CASE WHEN STRPOS(row__1.text__words, ' b ') > 0 THEN 1 ELSE 0 END AS "text_b"
FROM analytics.shops AS src
CROSS JOIN UNNEST(ARRAY[CASE
  WHEN CAST(src."city" AS VARCHAR) IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
  THEN NULL
  ELSE CAST(src."city" AS VARCHAR)
END], ARRAY[CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END], ARRAY[CASE
  WHEN NOT TYPEOF(src."zip") LIKE (CHR(37) || 'char' || CHR(37))
  THEN RTRIM(RTRIM(CAST(CAST(NULLIF(CAST(src."zip" AS VARCHAR), 'NaN') AS DECIMAL(38, 18)) AS VARCHAR), '0'), '.')
  ELSE CASE
    WHEN CAST(src."zip" AS VARCHAR) LIKE (CHR(37) || '.0')
    THEN SUBSTR(CAST(src."zip" AS VARCHAR), 1, LENGTH(CAST(src."zip" AS VARCHAR)) - 2)
    ELSE CAST(src."zip" AS VARCHAR)
  END
END], ARRAY[COALESCE(
  CASE
    WHEN LOWER(REPLACE(TRIM(CAST(src."Is Open" AS VARCHAR)), 'E0', '')) IN ('true', 't', 'yes', 'y', '1', '1.0')
    THEN 'true'
    WHEN LOWER(REPLACE(TRIM(CAST(src."Is Open" AS VARCHAR)), 'E0', '')) IN ('false', 'f', 'no', 'n', '0', '0.0')
    THEN 'false'
  END,
  CAST(CASE
    WHEN src."Is Open" IS NULL
    THEN NULL
    ELSE CAST(FAIL(
      'sqlenc: Column ''Is Open'' holds ' || COALESCE(REPLACE(TRIM(CAST(src."Is Open" AS VARCHAR)), 'E0', ''), 'NULL') || ', which is not true or false. Correct it.'
    ) AS INTEGER)
  END AS VARCHAR)
)], ARRAY[COALESCE(
  CASE
    WHEN NOT TYPEOF(src."day") LIKE (CHR(37) || 'char' || CHR(37))
    OR CAST(src."day" AS VARCHAR) LIKE ('____-__-__' || CHR(37))
    THEN CAST(CAST(src."day" AS DATE) AS VARCHAR)
  END,
  CAST(CASE
    WHEN COALESCE(LOWER(TRIM(CAST(src."day" AS VARCHAR))), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', (CHR(92) || 'n'))
    THEN NULL
    ELSE CAST(FAIL(
      'sqlenc: Column ''day'' holds ' || COALESCE(CAST(src."day" AS VARCHAR), 'NULL') || ', which is not a date. Write it as 2024-01-31.'
    ) AS INTEGER)
  END AS VARCHAR)
)], ARRAY[COALESCE(
  REPLACE(
    REPLACE(
      CASE
        WHEN CAST(src."city" AS VARCHAR) IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
        THEN NULL
        ELSE CAST(src."city" AS VARCHAR)
      END,
      '~',
      '~~'
    ),
    '|',
    '~|'
  ),
  '~0'
) || '|' || COALESCE(
  CAST(CAST(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS BIGINT) AS VARCHAR),
  '~0'
)], ARRAY[' ' || REPLACE(
  COALESCE(
    CASE
      WHEN CAST(src."text" AS VARCHAR) IN ('NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
      THEN NULL
      ELSE CAST(src."text" AS VARCHAR)
    END,
    ''
  ),
  ' ',
  '  '
) || ' =']) AS row__1(city__key, size__key, zip__key, is_open__key, day__key, city_size__text, text__words)
CROSS JOIN UNNEST(ARRAY[CAST(MOD(FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(row__1.city_size__text))), 1, 8), 16), 2) AS BIGINT)], ARRAY[CASE
  WHEN SUBSTR(LOWER(TO_HEX(MD5(TO_UTF8(row__1.city_size__text)))), 9, 1) IN ('1', '3', '5', '7', '9', 'b', 'd', 'f')
  THEN 1
  ELSE -1
END]) AS row__2(city_size__bucket, city_size__sign)
LEFT JOIN by_size
  ON row__1.size__key = by_size.size__key
LEFT JOIN by_zip
  ON row__1.zip__key = by_zip.zip__key
LEFT JOIN by_is_open_day
  ON COALESCE(row__1.is_open__key, '') = COALESCE(by_is_open_day.is_open__key, '')
  AND (row__1.is_open__key IS NULL) = (by_is_open_day.is_open__key IS NULL)
  AND row__1.day__key = by_is_open_day.day__key;

-- Training features. The source must be the whole training set.
-- KFold(folds=5), PointInTime(column=ts, delay=1d, window=9d, half_life=2d), seed 0.
-- Compiled for athena by sqlenc, from model f0946ddf3cff (4 rows, 4 features).
WITH training_rows AS (
  /* The rows to count, with the target as y */
  SELECT
    row__1.city__key,
    row__1.size__key,
    row__2.row__fold AS fold,
    row__1.id__serial AS row_serial,
    CASE WHEN NOT IS_NAN(CAST(src."y" AS DOUBLE)) THEN CAST(src."y" AS DOUBLE) END AS y
  FROM analytics.shops AS src
  CROSS JOIN UNNEST(ARRAY[FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16)], ARRAY[CASE
    WHEN CAST(src."city" AS VARCHAR) IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
    THEN NULL
    ELSE CAST(src."city" AS VARCHAR)
  END], ARRAY[CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END]) AS row__1(id__serial, city__key, size__key)
  CROSS JOIN UNNEST(ARRAY[MOD(
    ABS(
      MOD(
        (MOD((MOD(row__1.id__serial, 2147483647)) * 1813694098 + 2102784856, 2147483647)) * (MOD(row__1.id__serial, 2147483647)) + 327538629,
        2147483647
      )
    ),
    5
  )]) AS row__2(row__fold)
  WHERE
    row__2.row__fold IS NOT NULL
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
    ROW_NUMBER() OVER (
      ORDER BY FLOOR(weight * 1000000 + 0.5e0) DESC, CASE WHEN city__key IS NULL THEN 1 ELSE 0 END, city__key
    ) AS size_rank,
    SUM(CASE WHEN weight > 0 THEN 1 ELSE 0 END) OVER () AS level_count
  FROM city_sigmoid_targ_sizes
), city_sigmoid_targ_flags AS (
  /* Which levels are rare, and so pooled */
  SELECT
    *,
    CAST(CASE WHEN (size_rank < 3 OR level_count <= 3) AND weight > 0 THEN 0 ELSE 1 END AS INTEGER) AS pooled
  FROM city_sigmoid_targ_ranks
), city_sigmoid_targ_rows AS (
  /* The rows, with the rare levels as one */
  SELECT
    training_rows.*,
    CASE WHEN city_sigmoid_targ_flags.pooled = 0 THEN training_rows.city__key END AS city__key_kept,
    city_sigmoid_targ_flags.pooled
  FROM training_rows
  LEFT JOIN city_sigmoid_targ_flags
    ON COALESCE(training_rows.city__key, '') = COALESCE(city_sigmoid_targ_flags.city__key, '')
    AND (training_rows.city__key IS NULL) = (city_sigmoid_targ_flags.city__key IS NULL)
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
      ) * 1.0e0
      ELSE 0
    END AS s,
    overall.s AS all_s,
    overall.n AS all_n,
    cell.pooled
  FROM city_cells AS cell
  LEFT JOIN city_other_folds AS sums_0
    ON COALESCE(cell.city__key_kept, '') = COALESCE(sums_0.city__key_kept, '')
    AND (cell.city__key_kept IS NULL) = (sums_0.city__key_kept IS NULL)
    AND COALESCE(cell.pooled, 0) = COALESCE(sums_0.pooled, 0)
    AND (cell.pooled IS NULL) = (sums_0.pooled IS NULL)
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
    place
  FROM UNNEST(SEQUENCE(0, 4)) AS v(place)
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
    SUM(n) AS n,
    SUM(s) AS s,
    SUM(s2) AS s2,
    SUM(s3) AS s3,
    SUM(
      y * GREATEST(
        LEAST(reach, GREATEST(whole - 1, 0) * 0.5e0 + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * 0.5e0),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(reach, GREATEST(whole - 1, 0) * 0.5e0 + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * 0.5e0),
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
    SUM(n) AS n,
    SUM(s) AS s,
    SUM(s2) AS s2,
    SUM(s3) AS s3,
    SUM(
      y * GREATEST(
        LEAST(reach, GREATEST(whole - 1, 0) * 0.5e0 + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * 0.5e0),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(reach, GREATEST(whole - 1, 0) * 0.5e0 + 1) - GREATEST(reach - height, GREATEST(whole - 1, 0) * 0.5e0),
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
  SELECT
    *,
    CASE WHEN s2 - mean_y * s > ABS(s2) * 1e-13 THEN s2 - mean_y * s ELSE 0 END AS m2,
    CASE WHEN all_s2 - mean_y_2 * all_s > ABS(all_s2) * 1e-13 THEN all_s2 - mean_y_2 * all_s ELSE 0 END AS m2_2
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
    row__1.size__key,
    row__1.row__moment AS moment,
    CASE WHEN NOT IS_NAN(CAST(src."y" AS DOUBLE)) THEN CAST(src."y" AS DOUBLE) END AS y
  FROM analytics.shops AS src
  CROSS JOIN UNNEST(ARRAY[CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END], ARRAY[COALESCE(
    CASE
      WHEN NOT TYPEOF(src."ts") LIKE (CHR(37) || 'char' || CHR(37))
      OR CAST(src."ts" AS VARCHAR) LIKE ('____-__-__' || CHR(37))
      THEN CAST(1000000 * TO_UNIXTIME(
        CASE
          WHEN REGEXP_LIKE(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' '), '[ T][0-9:.]+ ?[-+A-Z]')
          THEN CAST(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6) WITH TIME ZONE)
          ELSE WITH_TIMEZONE(CAST(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6)), 'UTC')
        END
      ) AS BIGINT)
    END,
    CASE
      WHEN COALESCE(LOWER(TRIM(CAST(src."ts" AS VARCHAR))), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', (CHR(92) || 'n'))
      THEN NULL
      ELSE CAST(FAIL(
        'sqlenc: Column ''ts'' holds ' || COALESCE(CAST(src."ts" AS VARCHAR), 'NULL') || ', which is not a time. Write it as 2024-01-31.'
      ) AS INTEGER)
    END
  )]) AS row__1(size__key, row__moment)
  WHERE
    row__1.row__moment IS NOT NULL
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
      WHEN SUM(CASE WHEN weight <> 0 THEN 1 ELSE 0 END * effect) OVER (PARTITION BY size__key, era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) > 0
      THEN SUM(weight * growth * effect) OVER (PARTITION BY size__key, era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) / growth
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
  src.*,
  city_features.city_sigmoid AS "city_sigmoid",
  size_features.size_median AS "size_median",
  size_features.size_skewness AS "size_skewness",
  size_features_2.size_count_9d_hl2d AS "size_count_9d_hl2d"
FROM analytics.shops AS src
CROSS JOIN UNNEST(ARRAY[FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16)], ARRAY[CASE
  WHEN CAST(src."city" AS VARCHAR) IN ('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NaN', 'nan', 'NULL', 'null', 'None')
  THEN NULL
  ELSE CAST(src."city" AS VARCHAR)
END], ARRAY[CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END], ARRAY[COALESCE(
  CASE
    WHEN NOT TYPEOF(src."ts") LIKE (CHR(37) || 'char' || CHR(37))
    OR CAST(src."ts" AS VARCHAR) LIKE ('____-__-__' || CHR(37))
    THEN CAST(1000000 * TO_UNIXTIME(
      CASE
        WHEN REGEXP_LIKE(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' '), '[ T][0-9:.]+ ?[-+A-Z]')
        THEN CAST(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6) WITH TIME ZONE)
        ELSE WITH_TIMEZONE(CAST(REGEXP_REPLACE(CAST(src."ts" AS VARCHAR), '(?<=[0-9])T', ' ') AS TIMESTAMP(6)), 'UTC')
      END
    ) AS BIGINT)
  END,
  CASE
    WHEN COALESCE(LOWER(TRIM(CAST(src."ts" AS VARCHAR))), '') IN ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', 'nat', '<na>', (CHR(92) || 'n'))
    THEN NULL
    ELSE CAST(FAIL(
      'sqlenc: Column ''ts'' holds ' || COALESCE(CAST(src."ts" AS VARCHAR), 'NULL') || ', which is not a time. Write it as 2024-01-31.'
    ) AS INTEGER)
  END
)]) AS row__1(id__serial, city__key, size__key, row__moment)
CROSS JOIN UNNEST(ARRAY[MOD(
  ABS(
    MOD(
      (MOD((MOD(row__1.id__serial, 2147483647)) * 1813694098 + 2102784856, 2147483647)) * (MOD(row__1.id__serial, 2147483647)) + 327538629,
      2147483647
    )
  ),
  5
)]) AS row__2(row__fold)
LEFT JOIN city_features
  ON COALESCE(row__1.city__key, '') = COALESCE(city_features.city__key, '')
  AND (row__1.city__key IS NULL) = (city_features.city__key IS NULL)
  AND row__2.row__fold = city_features.fold
  AND row__1.id__serial = city_features.row_serial
LEFT JOIN size_features
  ON COALESCE(row__1.size__key, 0) = COALESCE(size_features.size__key, 0)
  AND (row__1.size__key IS NULL) = (size_features.size__key IS NULL)
  AND row__2.row__fold = size_features.fold
LEFT JOIN size_features_2
  ON COALESCE(row__1.size__key, 0) = COALESCE(size_features_2.size__key, 0)
  AND (row__1.size__key IS NULL) = (size_features_2.size__key IS NULL)
  AND row__1.row__moment = size_features_2.moment;

-- Features.
-- Compiled for athena by sqlenc, from model c56813187de4 (4 rows, 2 features).
WITH source_rows AS (
  /* The rows as given */
  SELECT * FROM shops
), prepared_rows AS (
  /* Each row, with what the steps below need of it */
  SELECT
    src.*,
    CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS size__key
  FROM source_rows AS src
), by_size AS (
  /* What the fit found for each level */
  SELECT
    CAST(column1 AS DOUBLE) AS size__key,
    CAST(column2 AS INTEGER) AS slot
  FROM (VALUES
    (1, 0),
    (2, -2),
    (NULL, 1)
  ) AS v(column1, column2)
), entry_numbers AS (
  /* The numbers from 0 to 1 */
  SELECT
    place
  FROM UNNEST(SEQUENCE(0, 1)) AS v(place)
), entries AS (
  /* Each row's features that are not 0 */
  SELECT
    CAST(src."id" AS VARCHAR) AS row_key,
    entry_numbers.place + 0 AS place,
    CAST(CASE entry_numbers.place
      WHEN 0
      THEN CAST(CASE
        WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = 0
        THEN 1
        WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = -2
        THEN -1
        ELSE 0
      END AS DOUBLE)
      WHEN 1
      THEN CAST(CASE
        WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = 1
        THEN 1
        ELSE 0
      END AS DOUBLE)
    END AS DOUBLE) AS amount
  FROM prepared_rows AS src
  LEFT JOIN by_size
    ON src.size__key = by_size.size__key
  CROSS JOIN entry_numbers
  WHERE
    entry_numbers.place + 0 >= 0
    AND COALESCE(
      CASE entry_numbers.place
        WHEN 0
        THEN CAST(CASE
          WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = 0
          THEN 1
          WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = -2
          THEN -1
          ELSE 0
        END AS DOUBLE)
        WHEN 1
        THEN CAST(CASE
          WHEN COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.slot END, -1) = 1
          THEN 1
          ELSE 0
        END AS DOUBLE)
      END,
      1
    ) <> 0
)
SELECT
  row_key AS "id",
  place AS "feature",
  amount AS "value"
FROM entries;

-- Self-check of sqlenc model 3b08b08f2d7f on athena, for serving.
-- No rows: this engine computes the same features as DuckDB. Otherwise each row is a difference.
WITH sample_rows AS (
  /* Made-up rows */
  SELECT
    CAST(column1 AS BIGINT) AS sample_row,
    CAST(column2 AS BIGINT) AS input_0
  FROM (VALUES
    (0, 1),
    (1, 2),
    (2, NULL),
    (3, NULL),
    (4, -987654321),
    (5, 0)
  ) AS v(column1, column2)
), prepared_rows AS (
  /* Each row, with what the steps below need of it */
  SELECT
    src.*,
    CASE WHEN NOT IS_NAN(CAST(src.input_0 AS DOUBLE)) THEN CAST(src.input_0 AS DOUBLE) END AS size__key
  FROM sample_rows AS src
), by_size AS (
  /* What the fit found for each level */
  SELECT
    CAST(column1 AS DOUBLE) AS size__key,
    CAST(column2 AS BIGINT) AS size_count
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 1)
  ) AS v(column1, column2)
), computed AS (
  /* The features on this engine */
  SELECT
    src.sample_row,
    COALESCE(CASE WHEN src.size__key IS NULL THEN 1 ELSE by_size.size_count END, 0) AS "size_count"
  FROM prepared_rows AS src
  LEFT JOIN by_size
    ON src.size__key = by_size.size__key
), answers AS (
  /* The features from DuckDB */
  SELECT
    CAST(column1 AS BIGINT) AS sample_row,
    CAST(column2 AS DOUBLE) AS feature_0
  FROM (VALUES
    (0, 1.0e0),
    (1, 2.0e0),
    (2, 1.0e0),
    (3, 1.0e0),
    (4, 0.0e0),
    (5, 0.0e0)
  ) AS v(column1, column2)
), feature_numbers AS (
  /* The numbers from 0 to 0 */
  SELECT
    place
  FROM UNNEST(SEQUENCE(0, 0)) AS v(place)
), compared AS (
  /* Both, with a row for each feature */
  SELECT
    answers.sample_row,
    CASE WHEN feature_numbers.place = 0 THEN 'size_count' END AS feature,
    CASE WHEN feature_numbers.place = 0 THEN answers.feature_0 END AS expected,
    CASE WHEN feature_numbers.place = 0 THEN CAST(computed."size_count" AS DOUBLE) END AS actual,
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
  (tolerant = 0 AND CASE WHEN actual = expected OR (actual IS NULL AND expected IS NULL) THEN 1 ELSE 0 END = 0)
  OR (tolerant = 1 AND CASE WHEN ABS(actual - expected) <= ABS(expected) * 1e-09 + 1e-11 OR (actual IS NULL AND expected IS NULL) THEN 1 ELSE 0 END = 0)
  OR cell_count <> 6;

-- Lookup tables of sqlenc model 1132489af84c, for athena.

CREATE EXTERNAL TABLE analytics.sqlenc_1132489af84c_k_count_lookup (k__key string, k_count bigint)
ROW FORMAT SERDE 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe'
STORED AS INPUTFORMAT 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat'
OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat'
LOCATION 's3://bucket/lookups/sqlenc_1132489af84c_k_count_lookup/';

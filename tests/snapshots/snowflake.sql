-- Features.
-- Compiled for snowflake by sqlenc, from model 00b532b8f355 (4 rows, 12 features).
WITH size_base_n_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS INT) AS code
  FROM (VALUES
    ('1', '1'),
    ('2', '2'),
    (NULL, '3')
  ) AS v(column1, column2)
), zip_count_lookup AS (
  SELECT
    COLLATE(CAST(v.column1 AS VARCHAR), '') AS zip__key,
    CAST(v.column2 AS BIGINT) AS zip_count
  FROM (VALUES
    ('10', '2'),
    ('20', '1'),
    ('30', '1')
  ) AS v(column1, column2)
), is_open_day_count_lookup AS (
  SELECT
    COLLATE(CAST(v.column1 AS VARCHAR), '') AS is_open__key,
    COLLATE(CAST(v.column2 AS VARCHAR), '') AS day__key,
    CAST(v.column3 AS BIGINT) AS is_open_day_count
  FROM (VALUES
    ('false', '2024-01-05', '1'),
    ('true', '2024-01-05', '2'),
    (NULL, '2024-01-05', '1')
  ) AS v(column1, column2, column3)
), city_size_hashing_texts AS (
  SELECT DISTINCT
    COLLATE(
      COALESCE(REPLACE(REPLACE(COLLATE(CAST(src."CITY" AS VARCHAR), ''), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(CAST(CAST(NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS BIGINT) AS VARCHAR), '~0'),
      ''
    ) AS phrase
  FROM analytics.shops AS src
), city_size_hashing_hits AS (
  SELECT
    city_size_hashing_texts.phrase AS phrase,
    CAST(TO_NUMBER(SUBSTRING(MD5(city_size_hashing_texts.phrase), 1, 8), 'XXXXXXXX') % 2 AS BIGINT) AS slot,
    CAST(CASE
      WHEN SUBSTRING(MD5(city_size_hashing_texts.phrase), 9, 1) IN ('1', '3', '5', '7', '9', 'b', 'd', 'f')
      THEN 1
      ELSE -1
    END AS INT) AS amount
  FROM city_size_hashing_texts
  WHERE
    city_size_hashing_texts.phrase IS NOT NULL
), text_multi_hot_texts AS (
  SELECT DISTINCT
    COLLATE(CAST(src."TEXT" AS VARCHAR), '') AS phrase
  FROM analytics.shops AS src
), text_multi_hot_pieces AS (
  SELECT phrase, pieces.value AS word FROM text_multi_hot_texts, LATERAL SPLIT_TO_TABLE(phrase, ' ') AS pieces
), text_multi_hot_words AS (
  SELECT
    text_multi_hot_pieces.phrase AS phrase,
    COLLATE(text_multi_hot_pieces.word, '') AS word
  FROM text_multi_hot_pieces
  WHERE
    COLLATE(text_multi_hot_pieces.word, '') <> ''
), text_multi_hot_codes AS (
  SELECT
    COLLATE(CAST(v.column1 AS VARCHAR), '') AS text__key,
    CAST(v.column2 AS INT) AS level_index
  FROM (VALUES
    ('a', '0'),
    ('b', '1')
  ) AS v(column1, column2)
), text_multi_hot_hits AS (
  SELECT DISTINCT
    text_multi_hot_words.phrase AS phrase,
    CAST(COALESCE(text_multi_hot_codes.level_index, -1) AS BIGINT) AS slot,
    CAST(1 AS INT) AS amount
  FROM text_multi_hot_words
  LEFT JOIN text_multi_hot_codes
    ON text_multi_hot_words.word = text_multi_hot_codes.text__key
), text_multi_hot_sums AS (
  SELECT
    text_multi_hot_hits.phrase AS phrase,
    CAST(SUM(CASE WHEN text_multi_hot_hits.slot = 0 THEN text_multi_hot_hits.amount ELSE 0 END) AS INT) AS slot_0,
    CAST(SUM(CASE WHEN text_multi_hot_hits.slot = 1 THEN text_multi_hot_hits.amount ELSE 0 END) AS INT) AS slot_1
  FROM text_multi_hot_hits
  GROUP BY
    text_multi_hot_hits.phrase
)
SELECT
  src.*,
  CASE WHEN COLLATE(CAST(src."CITY" AS VARCHAR), '') = 'O\'Brien' THEN 1 ELSE 0 END AS "CITY_O_BRIEN",
  CASE WHEN COLLATE(CAST(src."CITY" AS VARCHAR), '') = 'back\\' THEN 1 ELSE 0 END AS "CITY_BACK",
  CASE WHEN COLLATE(CAST(src."CITY" AS VARCHAR), '') = '東京 ' THEN 1 ELSE 0 END AS "city_東京",
  CASE WHEN COLLATE(CAST(src."CITY" AS VARCHAR), '') IS NULL THEN 1 ELSE 0 END AS "CITY_NULL",
  CAST(FLOOR(
    CAST(CASE
      WHEN size_base_n_codes.code IS NOT NULL
      THEN size_base_n_codes.code
      ELSE CAST('sqlenc: A level was not fitted: \'size\' is (' || COALESCE(CAST(NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS VARCHAR), 'NULL') || '). Fit again, or leave out unseen=error.' AS INT)
    END % 9 AS DOUBLE) / 3
  ) AS INT) AS "SIZE_DIGIT_0",
  CAST(FLOOR(
    CAST(CASE
      WHEN size_base_n_codes.code IS NOT NULL
      THEN size_base_n_codes.code
      ELSE CAST('sqlenc: A level was not fitted: \'size\' is (' || COALESCE(CAST(NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS VARCHAR), 'NULL') || '). Fit again, or leave out unseen=error.' AS INT)
    END % 3 AS DOUBLE) / 1
  ) AS INT) AS "SIZE_DIGIT_1",
  COALESCE(zip_count_lookup.zip_count, 0) AS "ZIP_COUNT",
  COALESCE(is_open_day_count_lookup.is_open_day_count, 0) AS "IS_OPEN_DAY_COUNT",
  CASE WHEN city_size_hashing_hits.slot = 0 THEN city_size_hashing_hits.amount ELSE 0 END AS "CITY_SIZE_HASH_0",
  CASE WHEN city_size_hashing_hits.slot = 1 THEN city_size_hashing_hits.amount ELSE 0 END AS "CITY_SIZE_HASH_1",
  COALESCE(text_multi_hot_sums.slot_0, 0) AS "TEXT_A",
  COALESCE(text_multi_hot_sums.slot_1, 0) AS "TEXT_B"
FROM analytics.shops AS src
LEFT JOIN size_base_n_codes
  ON NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) IS NOT DISTINCT FROM size_base_n_codes.size__key
LEFT JOIN zip_count_lookup
  ON COLLATE(
    CASE
      WHEN COLLATE(CAST(src."ZIP" AS VARCHAR), '') LIKE '%.0'
      THEN SUBSTRING(CAST(src."ZIP" AS VARCHAR), 1, LENGTH(CAST(src."ZIP" AS VARCHAR)) - 2)
      ELSE CAST(src."ZIP" AS VARCHAR)
    END,
    ''
  ) = zip_count_lookup.zip__key
LEFT JOIN is_open_day_count_lookup
  ON COLLATE(
    CASE
      WHEN COLLATE(LOWER(CAST(src."Is Open" AS VARCHAR)), '') IN ('true', 't', 'yes', 'y', '1', '1.0')
      THEN 'true'
      WHEN COLLATE(LOWER(CAST(src."Is Open" AS VARCHAR)), '') IN ('false', 'f', 'no', 'n', '0', '0.0')
      THEN 'false'
      ELSE CAST(src."Is Open" AS VARCHAR)
    END,
    ''
  ) IS NOT DISTINCT FROM is_open_day_count_lookup.is_open__key
  AND COLLATE(TO_CHAR(CAST(src."DAY" AS DATE), 'YYYY-MM-DD'), '') = is_open_day_count_lookup.day__key
LEFT JOIN city_size_hashing_hits
  ON COLLATE(
    COALESCE(REPLACE(REPLACE(COLLATE(CAST(src."CITY" AS VARCHAR), ''), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(CAST(CAST(NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS BIGINT) AS VARCHAR), '~0'),
    ''
  ) = city_size_hashing_hits.phrase
LEFT JOIN text_multi_hot_sums
  ON COLLATE(CAST(src."TEXT" AS VARCHAR), '') = text_multi_hot_sums.phrase;

-- Training features (KFold, PointInTime). The source must be the whole training set.
-- Compiled for snowflake by sqlenc, from model f0946ddf3cff (4 rows, 4 features).
WITH training_rows AS (
  SELECT
    COLLATE(CAST(src."CITY" AS VARCHAR), '') AS city__key,
    NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS size__key,
    ABS(
      ((TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647) + 327538629) % 2147483647
    ) % 5 AS fold,
    TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') AS row_serial,
    NULLIF(CAST(src."Y" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS y
  FROM analytics.shops AS src
), city_sigmoid_targ_sizes AS (
  SELECT
    training_rows.city__key AS city__key,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows
  GROUP BY
    training_rows.city__key
), city_sigmoid_targ_ranks AS (
  SELECT
    city_sigmoid_targ_sizes.*,
    ROW_NUMBER() OVER (
      ORDER BY FLOOR(city_sigmoid_targ_sizes.weight * 1000000 + CAST('0.5e0' AS DOUBLE)) DESC, CASE WHEN city_sigmoid_targ_sizes.city__key IS NULL THEN 1 ELSE 0 END, city_sigmoid_targ_sizes.city__key
    ) AS size_rank,
    SUM(CASE WHEN city_sigmoid_targ_sizes.weight > 0 THEN 1 ELSE 0 END) OVER () AS level_count
  FROM city_sigmoid_targ_sizes
), city_sigmoid_targ_flags AS (
  SELECT
    city_sigmoid_targ_ranks.*,
    CAST(CASE
      WHEN (city_sigmoid_targ_ranks.size_rank < 3 OR city_sigmoid_targ_ranks.level_count <= 3)
      AND city_sigmoid_targ_ranks.weight > 0
      THEN 0
      ELSE 1
    END AS INT) AS pooled
  FROM city_sigmoid_targ_ranks
), city_sigmoid_targ_rows AS (
  SELECT
    training_rows.*,
    CASE WHEN city_sigmoid_targ_flags.pooled = 0 THEN training_rows.city__key END AS city__key_kept,
    city_sigmoid_targ_flags.pooled AS pooled
  FROM training_rows
  LEFT JOIN city_sigmoid_targ_flags
    ON training_rows.city__key IS NOT DISTINCT FROM city_sigmoid_targ_flags.city__key
), city_by_fold AS (
  SELECT
    city_sigmoid_targ_rows.city__key_kept AS city__key_kept,
    city_sigmoid_targ_rows.pooled AS pooled,
    city_sigmoid_targ_rows.fold AS fold,
    CAST(COUNT(city_sigmoid_targ_rows.y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(city_sigmoid_targ_rows.y), 0) AS DOUBLE) AS s
  FROM city_sigmoid_targ_rows
  WHERE
    city_sigmoid_targ_rows.fold IS NOT NULL
  GROUP BY
    city_sigmoid_targ_rows.city__key_kept,
    city_sigmoid_targ_rows.pooled,
    city_sigmoid_targ_rows.fold
), city_other_folds AS (
  SELECT
    city_by_fold.city__key_kept AS city__key_kept,
    city_by_fold.pooled AS pooled,
    city_by_fold.fold AS fold,
    SUM(city_by_fold.n) OVER (PARTITION BY city_by_fold.city__key_kept, city_by_fold.pooled) - city_by_fold.n AS n,
    COALESCE(
      SUM(city_by_fold.s) OVER (
        PARTITION BY city_by_fold.city__key_kept, city_by_fold.pooled
        ORDER BY city_by_fold.fold
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ),
      0
    ) + COALESCE(
      SUM(city_by_fold.s) OVER (
        PARTITION BY city_by_fold.city__key_kept, city_by_fold.pooled
        ORDER BY city_by_fold.fold DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ),
      0
    ) AS s
  FROM city_by_fold
), city_sigmoid_targ_cases AS (
  SELECT DISTINCT
    city_sigmoid_targ_rows.city__key AS city__key,
    city_sigmoid_targ_rows.fold AS fold,
    city_sigmoid_targ_rows.row_serial AS row_serial,
    city_sigmoid_targ_rows.city__key_kept AS city__key_kept,
    city_sigmoid_targ_rows.pooled AS pooled
  FROM city_sigmoid_targ_rows
), overall_by_fold AS (
  SELECT
    training_rows.fold AS fold,
    CAST(COUNT(training_rows.y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(training_rows.y), 0) AS DOUBLE) AS s
  FROM training_rows
  WHERE
    training_rows.fold IS NOT NULL
  GROUP BY
    training_rows.fold
), overall_other_folds AS (
  SELECT
    overall_by_fold.fold AS fold,
    SUM(overall_by_fold.n) OVER () - overall_by_fold.n AS n,
    COALESCE(
      SUM(overall_by_fold.s) OVER (ORDER BY overall_by_fold.fold ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
      0
    ) + COALESCE(
      SUM(overall_by_fold.s) OVER (ORDER BY overall_by_fold.fold DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
      0
    ) AS s
  FROM overall_by_fold
), city_sigmoid_targ_inputs AS (
  SELECT
    city_sigmoid_targ_cases.city__key AS city__key,
    city_sigmoid_targ_cases.fold AS fold,
    city_sigmoid_targ_cases.row_serial AS row_serial,
    city_sigmoid_targ_cases.pooled AS pooled,
    city_other_folds.n AS n,
    CASE
      WHEN city_other_folds.n > 0
      THEN city_other_folds.s + LN(
        CAST(ABS(
          ((city_sigmoid_targ_cases.row_serial % 2147483647 * 1119211633 + 752163594) % 2147483647 * (city_sigmoid_targ_cases.row_serial % 2147483647) + 1001772138) % 2147483647
        ) + 1 AS DOUBLE) / (ABS(((city_sigmoid_targ_cases.row_serial % 2147483647 * 1454931153 + 302573031) % 2147483647 * (city_sigmoid_targ_cases.row_serial % 2147483647) + 1101686426) % 2147483647) + 1)
      ) * CAST('1.0e0' AS DOUBLE)
      ELSE 0
    END AS s,
    overall_other_folds.s AS all_s,
    overall_other_folds.n AS all_n
  FROM city_sigmoid_targ_cases
  LEFT JOIN city_other_folds
    ON city_sigmoid_targ_cases.city__key_kept IS NOT DISTINCT FROM city_other_folds.city__key_kept
    AND city_sigmoid_targ_cases.pooled IS NOT DISTINCT FROM city_other_folds.pooled
    AND city_sigmoid_targ_cases.fold = city_other_folds.fold
  LEFT JOIN overall_other_folds
    ON city_sigmoid_targ_cases.fold = overall_other_folds.fold
), city_sigmoid_targ_step_1 AS (
  SELECT
    city_sigmoid_targ_inputs.*,
    1 / (1 + EXP(-LEAST(GREATEST((n - 20) / 10, -100), 100))) AS trust
  FROM city_sigmoid_targ_inputs
), city_sigmoid_targ_features AS (
  SELECT
    city__key,
    fold,
    row_serial,
    CASE
      WHEN n > 0
      THEN trust * (s / NULLIF(n, 0)) + (1 - trust) * (all_s / NULLIF(all_n, 0))
      ELSE all_s / NULLIF(all_n, 0)
    END AS city_sigmoid
  FROM city_sigmoid_targ_step_1
), each_fold AS (
  SELECT DISTINCT
    training_rows.fold AS fold
  FROM training_rows
), size_visible AS (
  SELECT
    training_rows.size__key AS size__key,
    each_fold.fold AS fold,
    CASE WHEN training_rows.fold <> each_fold.fold THEN training_rows.y END AS y
  FROM training_rows
  CROSS JOIN each_fold
), size_values AS (
  SELECT
    size_visible.size__key AS size__key,
    size_visible.fold AS fold,
    size_visible.y AS y,
    CAST(COUNT(size_visible.y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(size_visible.y), 0) AS DOUBLE) AS s,
    CAST(COALESCE(SUM(size_visible.y * size_visible.y), 0) AS DOUBLE) AS s2,
    CAST(COALESCE(SUM(size_visible.y * size_visible.y * size_visible.y), 0) AS DOUBLE) AS s3
  FROM size_visible
  GROUP BY
    size_visible.size__key,
    size_visible.fold,
    size_visible.y
), size_ranked AS (
  SELECT
    size_values.*,
    size_values.n AS height,
    SUM(size_values.n) OVER (
      PARTITION BY size_values.size__key, size_values.fold
      ORDER BY size_values.y
      ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS reach,
    SUM(size_values.n) OVER (PARTITION BY size_values.size__key, size_values.fold) AS whole,
    MAX(size_values.n) OVER (PARTITION BY size_values.size__key, size_values.fold) AS tallest
  FROM size_values
), size_stats AS (
  SELECT
    size_ranked.size__key AS size__key,
    size_ranked.fold AS fold,
    SUM(size_ranked.n) AS n,
    SUM(size_ranked.s) AS s,
    SUM(size_ranked.s2) AS s2,
    SUM(size_ranked.s3) AS s3,
    SUM(
      size_ranked.y * GREATEST(
        LEAST(size_ranked.reach, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE) + 1) - GREATEST(size_ranked.reach - size_ranked.height, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE)),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(size_ranked.reach, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE) + 1) - GREATEST(size_ranked.reach - size_ranked.height, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE)),
          0
        )
      ),
      0
    ) AS q0_5
  FROM size_ranked
  GROUP BY
    size_ranked.size__key,
    size_ranked.fold
), overall_visible AS (
  SELECT
    each_fold.fold AS fold,
    CASE WHEN training_rows.fold <> each_fold.fold THEN training_rows.y END AS y
  FROM training_rows
  CROSS JOIN each_fold
), overall_values AS (
  SELECT
    overall_visible.fold AS fold,
    overall_visible.y AS y,
    CAST(COUNT(overall_visible.y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(overall_visible.y), 0) AS DOUBLE) AS s,
    CAST(COALESCE(SUM(overall_visible.y * overall_visible.y), 0) AS DOUBLE) AS s2,
    CAST(COALESCE(SUM(overall_visible.y * overall_visible.y * overall_visible.y), 0) AS DOUBLE) AS s3
  FROM overall_visible
  GROUP BY
    overall_visible.fold,
    overall_visible.y
), overall_ranked AS (
  SELECT
    overall_values.*,
    overall_values.n AS height,
    SUM(overall_values.n) OVER (
      PARTITION BY overall_values.fold
      ORDER BY overall_values.y
      ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS reach,
    SUM(overall_values.n) OVER (PARTITION BY overall_values.fold) AS whole,
    MAX(overall_values.n) OVER (PARTITION BY overall_values.fold) AS tallest
  FROM overall_values
), overall_stats AS (
  SELECT
    overall_ranked.fold AS fold,
    SUM(overall_ranked.n) AS n,
    SUM(overall_ranked.s) AS s,
    SUM(overall_ranked.s2) AS s2,
    SUM(overall_ranked.s3) AS s3,
    SUM(
      overall_ranked.y * GREATEST(
        LEAST(overall_ranked.reach, GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE) + 1) - GREATEST(
          overall_ranked.reach - overall_ranked.height,
          GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE)
        ),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(overall_ranked.reach, GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE) + 1) - GREATEST(
            overall_ranked.reach - overall_ranked.height,
            GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE)
          ),
          0
        )
      ),
      0
    ) AS q0_5
  FROM overall_ranked
  GROUP BY
    overall_ranked.fold
), size_target_stats_inputs AS (
  SELECT
    size_stats.size__key AS size__key,
    size_stats.fold AS fold,
    size_stats.n AS n,
    size_stats.s AS s,
    size_stats.s2 AS s2,
    size_stats.s3 AS s3,
    overall_stats.n AS all_n,
    overall_stats.s AS all_s,
    overall_stats.s2 AS all_s2,
    overall_stats.s3 AS all_s3,
    size_stats.q0_5 AS q0_5,
    overall_stats.q0_5 AS all_q0_5
  FROM size_stats
  LEFT JOIN overall_stats
    ON size_stats.fold = overall_stats.fold
), size_target_stats_step_1 AS (
  SELECT
    size_target_stats_inputs.*,
    s / NULLIF(n, 0) AS mean_y,
    all_s / NULLIF(all_n, 0) AS mean_y_2
  FROM size_target_stats_inputs
), size_target_stats_step_2 AS (
  SELECT
    size_target_stats_step_1.*,
    CASE WHEN s2 - mean_y * s > ABS(s2) * CAST('1e-13' AS DOUBLE) THEN s2 - mean_y * s ELSE 0 END AS m2,
    CASE
      WHEN all_s2 - mean_y_2 * all_s > ABS(all_s2) * CAST('1e-13' AS DOUBLE)
      THEN all_s2 - mean_y_2 * all_s
      ELSE 0
    END AS m2_2
  FROM size_target_stats_step_1
), size_target_stats_features AS (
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
  FROM size_target_stats_step_2
), training_rows_2 AS (
  SELECT
    NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS size__key,
    DATE_PART('epoch_microsecond', DATEADD('microsecond', 0, src."TS")) AS moment,
    NULLIF(CAST(src."Y" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS y
  FROM analytics.shops AS src
), size_by_moment AS (
  SELECT
    training_rows_2.size__key AS size__key,
    training_rows_2.moment AS moment,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows_2
  WHERE
    training_rows_2.moment IS NOT NULL
  GROUP BY
    training_rows_2.size__key,
    training_rows_2.moment
), turns AS (
  SELECT
    0 AS turn,
    0 AS wait,
    0 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    1 AS turn,
    86400000000 AS wait,
    1 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    1 AS turn,
    86400000000 AS wait,
    1 AS effect,
    1 AS next_era
  UNION ALL
  SELECT
    2 AS turn,
    864000000000 AS wait,
    -1 AS effect,
    0 AS next_era
  UNION ALL
  SELECT
    2 AS turn,
    864000000000 AS wait,
    -1 AS effect,
    1 AS next_era
), size_events AS (
  SELECT
    size_by_moment.*,
    size_by_moment.moment + turns.wait AS due,
    turns.turn AS turn,
    turns.effect AS effect,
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
  SELECT
    size_events.size__key AS size__key,
    size_events.moment AS moment,
    size_events.turn AS turn,
    CASE
      WHEN SUM(CASE WHEN size_events.weight <> 0 THEN 1 ELSE 0 END * size_events.effect) OVER (
        PARTITION BY size_events.size__key, size_events.era
        ORDER BY size_events.due, size_events.turn
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) > 0
      THEN SUM(size_events.weight * size_events.growth * size_events.effect) OVER (
        PARTITION BY size_events.size__key, size_events.era
        ORDER BY size_events.due, size_events.turn
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) / size_events.growth
      ELSE 0
    END AS weight
  FROM size_events
), size_past AS (
  SELECT
    size_running.size__key AS size__key,
    size_running.moment AS moment,
    size_running.weight AS weight
  FROM size_running
  WHERE
    size_running.turn = 0
), overall_by_moment AS (
  SELECT
    training_rows_2.moment AS moment,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows_2
  WHERE
    training_rows_2.moment IS NOT NULL
  GROUP BY
    training_rows_2.moment
), overall_events AS (
  SELECT
    overall_by_moment.*,
    overall_by_moment.moment + turns.wait AS due,
    turns.turn AS turn,
    turns.effect AS effect,
    CAST(FLOOR(
      CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END AS DOUBLE) / 17280000000000
    ) AS BIGINT) + turns.next_era AS era,
    POWER(
      CAST(2 AS DOUBLE),
      CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END - (CAST(FLOOR(CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END AS DOUBLE) / 17280000000000) AS BIGINT) + turns.next_era) * 17280000000000 AS DOUBLE) / 172800000000
    ) AS growth
  FROM overall_by_moment
  CROSS JOIN turns
), overall_running AS (
  SELECT
    overall_events.moment AS moment,
    overall_events.turn AS turn,
    CASE
      WHEN SUM(CASE WHEN overall_events.weight <> 0 THEN 1 ELSE 0 END * overall_events.effect) OVER (
        PARTITION BY overall_events.era
        ORDER BY overall_events.due, overall_events.turn
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) > 0
      THEN SUM(overall_events.weight * overall_events.growth * overall_events.effect) OVER (
        PARTITION BY overall_events.era
        ORDER BY overall_events.due, overall_events.turn
        ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
      ) / overall_events.growth
      ELSE 0
    END AS weight
  FROM overall_events
), overall_past AS (
  SELECT
    overall_running.moment AS moment,
    overall_running.weight AS weight
  FROM overall_running
  WHERE
    overall_running.turn = 0
), size_count_inputs AS (
  SELECT
    size_past.size__key AS size__key,
    size_past.moment AS moment,
    size_past.weight AS weight,
    overall_past.weight AS all_weight
  FROM size_past
  LEFT JOIN overall_past
    ON size_past.moment = overall_past.moment
), size_count_features AS (
  SELECT
    size__key,
    moment,
    LN(weight + 1) AS size_count_9d_hl2d
  FROM size_count_inputs
)
SELECT
  src.*,
  city_sigmoid_targ_features.city_sigmoid AS "CITY_SIGMOID",
  size_target_stats_features.size_median AS "SIZE_MEDIAN",
  size_target_stats_features.size_skewness AS "SIZE_SKEWNESS",
  size_count_features.size_count_9d_hl2d AS "SIZE_COUNT_9D_HL2D"
FROM analytics.shops AS src
LEFT JOIN city_sigmoid_targ_features
  ON COLLATE(CAST(src."CITY" AS VARCHAR), '') IS NOT DISTINCT FROM city_sigmoid_targ_features.city__key
  AND ABS(
    ((TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647) + 327538629) % 2147483647
  ) % 5 = city_sigmoid_targ_features.fold
  AND TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') = city_sigmoid_targ_features.row_serial
LEFT JOIN size_target_stats_features
  ON NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) IS NOT DISTINCT FROM size_target_stats_features.size__key
  AND ABS(
    ((TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (TO_NUMBER(SUBSTRING(MD5(CAST(src."ID" AS VARCHAR)), 1, 8), 'XXXXXXXX') % 2147483647) + 327538629) % 2147483647
  ) % 5 = size_target_stats_features.fold
LEFT JOIN size_count_features
  ON NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) IS NOT DISTINCT FROM size_count_features.size__key
  AND DATE_PART('epoch_microsecond', DATEADD('microsecond', 0, src."TS")) = size_count_features.moment;

-- Features.
-- Compiled for snowflake by sqlenc, from model c56813187de4 (4 rows, 2 features).
WITH source_rows AS (
  SELECT * FROM shops
), size_effect_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS INT) AS slot
  FROM (VALUES
    ('1', '0'),
    ('2', '-2'),
    (NULL, '1')
  ) AS v(column1, column2)
), size_effect_places AS (
  SELECT
    CAST(v.column1 AS INT) AS place
  FROM (VALUES
    ('0'),
    ('1')
  ) AS v(column1)
), entries AS (
  SELECT
    COLLATE(CAST(src."ID" AS VARCHAR), '') AS row_key,
    size_effect_places.place + 0 AS place,
    CAST(CASE
      WHEN size_effect_places.place = 0
      THEN CAST(CASE
        WHEN COALESCE(size_effect_codes.slot, -1) = 0
        THEN 1
        WHEN COALESCE(size_effect_codes.slot, -1) = -2
        THEN -1
        ELSE 0
      END AS DOUBLE)
      WHEN size_effect_places.place = 1
      THEN CAST(CASE WHEN COALESCE(size_effect_codes.slot, -1) = 1 THEN 1 ELSE 0 END AS DOUBLE)
    END AS DOUBLE) AS amount
  FROM source_rows AS src
  LEFT JOIN size_effect_codes
    ON NULLIF(CAST(src."SIZE" AS DOUBLE), CAST('NaN' AS DOUBLE)) IS NOT DISTINCT FROM size_effect_codes.size__key
  CROSS JOIN size_effect_places
  WHERE
    size_effect_places.place >= 0
    AND COALESCE(
      CASE
        WHEN size_effect_places.place = 0
        THEN CAST(CASE
          WHEN COALESCE(size_effect_codes.slot, -1) = 0
          THEN 1
          WHEN COALESCE(size_effect_codes.slot, -1) = -2
          THEN -1
          ELSE 0
        END AS DOUBLE)
        WHEN size_effect_places.place = 1
        THEN CAST(CASE WHEN COALESCE(size_effect_codes.slot, -1) = 1 THEN 1 ELSE 0 END AS DOUBLE)
      END,
      1
    ) <> 0
)
SELECT
  entries.row_key AS "ID",
  entries.place AS "FEATURE",
  entries.amount AS "VALUE"
FROM entries;

-- Self-check of sqlenc model 3b08b08f2d7f on snowflake, for serving.
-- No rows: this engine computes the same features as DuckDB. Otherwise each row is a difference.
WITH sample_rows AS (
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS BIGINT) AS input_0
  FROM (VALUES
    ('0', '1'),
    ('1', '2'),
    ('2', NULL),
    ('3', NULL),
    ('4', '-987654321'),
    ('5', '0')
  ) AS v(column1, column2)
), size_count_lookup AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS BIGINT) AS size_count
  FROM (VALUES
    ('1', '1'),
    ('2', '2'),
    (NULL, '1')
  ) AS v(column1, column2)
), computed AS (
  SELECT
    src.sample_row,
    COALESCE(size_count_lookup.size_count, 0) AS "SIZE_COUNT"
  FROM sample_rows AS src
  LEFT JOIN size_count_lookup
    ON NULLIF(CAST(src.input_0 AS DOUBLE), CAST('NaN' AS DOUBLE)) IS NOT DISTINCT FROM size_count_lookup.size__key
), answers AS (
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS DOUBLE) AS feature_0
  FROM (VALUES
    ('0', '1.0'),
    ('1', '2.0'),
    ('2', '1.0'),
    ('3', '1.0'),
    ('4', '0.0'),
    ('5', '0.0')
  ) AS v(column1, column2)
), feature_numbers AS (
  SELECT
    CAST(v.column1 AS INT) AS place
  FROM (VALUES
    ('0')
  ) AS v(column1)
), compared AS (
  SELECT
    answers.sample_row AS sample_row,
    CASE WHEN feature_numbers.place = 0 THEN 'size_count' END AS feature,
    CASE WHEN feature_numbers.place = 0 THEN answers.feature_0 END AS expected,
    CASE WHEN feature_numbers.place = 0 THEN CAST(computed."SIZE_COUNT" AS DOUBLE) END AS actual,
    CASE WHEN feature_numbers.place = 0 THEN 0 END AS tolerant,
    COUNT(*) OVER () AS cell_count
  FROM answers
  LEFT JOIN computed
    ON answers.sample_row = computed.sample_row
  CROSS JOIN feature_numbers
)
SELECT
  compared.sample_row AS sample_row,
  compared.feature AS feature,
  compared.expected AS expected,
  compared.actual AS actual
FROM compared
WHERE
  (compared.tolerant = 0 AND CASE WHEN compared.actual = compared.expected OR (compared.actual IS NULL AND compared.expected IS NULL) THEN 1 ELSE 0 END = 0)
  OR (compared.tolerant = 1 AND CASE WHEN ABS(compared.actual - compared.expected) <= ABS(compared.expected) * CAST('1e-09' AS DOUBLE) + CAST('1e-11' AS DOUBLE) OR (compared.actual IS NULL AND compared.expected IS NULL) THEN 1 ELSE 0 END = 0)
  OR compared.cell_count <> 6;

-- Lookup tables of sqlenc model 1132489af84c, for snowflake.

CREATE TABLE analytics.sqlenc_1132489af84c_k_count_lookup (k__key VARCHAR, k_count BIGINT);

COPY INTO analytics.sqlenc_1132489af84c_k_count_lookup FROM '@stage/lookups/sqlenc_1132489af84c_k_count_lookup/rows.parquet' FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE;

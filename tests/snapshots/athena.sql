-- Features.
-- Compiled for athena by sqlenc, from model 00b532b8f355 (4 rows, 12 features).
WITH size_base_n_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS INTEGER) AS code
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 3)
  ) AS v(column1, column2)
), zip_count_lookup AS (
  SELECT
    CAST(v.column1 AS VARCHAR) AS zip__key,
    CAST(v.column2 AS BIGINT) AS zip_count
  FROM (VALUES
    ('10', 2),
    ('20', 1),
    ('30', 1)
  ) AS v(column1, column2)
), is_open_day_count_lookup AS (
  SELECT
    CAST(v.column1 AS VARCHAR) AS is_open__key,
    CAST(v.column2 AS VARCHAR) AS day__key,
    CAST(v.column3 AS BIGINT) AS is_open_day_count
  FROM (VALUES
    ('false', '2024-01-05', 1),
    ('true', '2024-01-05', 2),
    (NULL, '2024-01-05', 1)
  ) AS v(column1, column2, column3)
), city_size_hashing_texts AS (
  SELECT DISTINCT
    COALESCE(REPLACE(REPLACE(CAST(src."city" AS VARCHAR), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(
      CAST(CAST(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS BIGINT) AS VARCHAR),
      '~0'
    ) AS phrase
  FROM analytics.shops AS src
), city_size_hashing_hits AS (
  SELECT
    phrase,
    CAST(FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(phrase))), 1, 8), 16) % 2 AS BIGINT) AS slot,
    CAST(CASE
      WHEN SUBSTR(LOWER(TO_HEX(MD5(TO_UTF8(phrase)))), 9, 1) IN ('1', '3', '5', '7', '9', 'b', 'd', 'f')
      THEN 1
      ELSE -1
    END AS INTEGER) AS amount
  FROM city_size_hashing_texts
  WHERE
    phrase IS NOT NULL
), text_multi_hot_texts AS (
  SELECT DISTINCT
    CAST(src."text" AS VARCHAR) AS phrase
  FROM analytics.shops AS src
), text_multi_hot_pieces AS (
  SELECT phrase, word FROM text_multi_hot_texts CROSS JOIN UNNEST(SPLIT(phrase, ' ')) AS pieces(word)
), text_multi_hot_words AS (
  SELECT
    phrase,
    word
  FROM text_multi_hot_pieces
  WHERE
    word <> ''
), text_multi_hot_codes AS (
  SELECT
    CAST(v.column1 AS VARCHAR) AS text__key,
    CAST(v.column2 AS INTEGER) AS level_index
  FROM (VALUES
    ('a', 0),
    ('b', 1)
  ) AS v(column1, column2)
), text_multi_hot_hits AS (
  SELECT DISTINCT
    text_multi_hot_words.phrase AS phrase,
    CAST(COALESCE(text_multi_hot_codes.level_index, -1) AS BIGINT) AS slot,
    CAST(1 AS INTEGER) AS amount
  FROM text_multi_hot_words
  LEFT JOIN text_multi_hot_codes
    ON text_multi_hot_words.word = text_multi_hot_codes.text__key
), text_multi_hot_sums AS (
  SELECT
    phrase,
    CAST(SUM(CASE WHEN slot = 0 THEN amount ELSE 0 END) AS INTEGER) AS slot_0,
    CAST(SUM(CASE WHEN slot = 1 THEN amount ELSE 0 END) AS INTEGER) AS slot_1
  FROM text_multi_hot_hits
  GROUP BY
    phrase
)
SELECT
  src.*,
  CASE WHEN CAST(src."city" AS VARCHAR) = 'O''Brien' THEN 1 ELSE 0 END AS "city_o_brien",
  CASE WHEN CAST(src."city" AS VARCHAR) = ('back' || CHR(92)) THEN 1 ELSE 0 END AS "city_back",
  CASE WHEN CAST(src."city" AS VARCHAR) = '東京 ' THEN 1 ELSE 0 END AS "city_東京",
  CASE WHEN CAST(src."city" AS VARCHAR) IS NULL THEN 1 ELSE 0 END AS "city_null",
  CAST(FLOOR(
    CAST(CASE
      WHEN CASE
        WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END IS NOT NULL
      THEN CASE
        WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END
      ELSE CAST(FAIL(
        'sqlenc: A level was not fitted: ''size'' is (' || COALESCE(
          CAST(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS VARCHAR),
          'NULL'
        ) || '). Fit again, or leave out unseen=error.'
      ) AS INTEGER)
    END % 9 AS DOUBLE) / 3
  ) AS INTEGER) AS "size_digit_0",
  CAST(FLOOR(
    CAST(CASE
      WHEN CASE
        WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END IS NOT NULL
      THEN CASE
        WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END
      ELSE CAST(FAIL(
        'sqlenc: A level was not fitted: ''size'' is (' || COALESCE(
          CAST(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS VARCHAR),
          'NULL'
        ) || '). Fit again, or leave out unseen=error.'
      ) AS INTEGER)
    END % 3 AS DOUBLE) / 1
  ) AS INTEGER) AS "size_digit_1",
  COALESCE(zip_count_lookup.zip_count, 0) AS "zip_count",
  COALESCE(is_open_day_count_lookup.is_open_day_count, 0) AS "is_open_day_count",
  CASE WHEN city_size_hashing_hits.slot = 0 THEN city_size_hashing_hits.amount ELSE 0 END AS "city_size_hash_0",
  CASE WHEN city_size_hashing_hits.slot = 1 THEN city_size_hashing_hits.amount ELSE 0 END AS "city_size_hash_1",
  COALESCE(text_multi_hot_sums.slot_0, 0) AS "text_a",
  COALESCE(text_multi_hot_sums.slot_1, 0) AS "text_b"
FROM analytics.shops AS src
LEFT JOIN size_base_n_codes
  ON CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END = size_base_n_codes.size__key
LEFT JOIN zip_count_lookup
  ON CASE
    WHEN CASE
      WHEN TYPEOF(src."zip") IN ('double', 'real')
      THEN REGEXP_REPLACE(CAST(CAST(src."zip" AS DECIMAL(38, 9)) AS VARCHAR), '[.]?0+$', '')
      ELSE CAST(src."zip" AS VARCHAR)
    END LIKE '%.0'
    THEN SUBSTR(
      CASE
        WHEN TYPEOF(src."zip") IN ('double', 'real')
        THEN REGEXP_REPLACE(CAST(CAST(src."zip" AS DECIMAL(38, 9)) AS VARCHAR), '[.]?0+$', '')
        ELSE CAST(src."zip" AS VARCHAR)
      END,
      1,
      LENGTH(
        CASE
          WHEN TYPEOF(src."zip") IN ('double', 'real')
          THEN REGEXP_REPLACE(CAST(CAST(src."zip" AS DECIMAL(38, 9)) AS VARCHAR), '[.]?0+$', '')
          ELSE CAST(src."zip" AS VARCHAR)
        END
      ) - 2
    )
    ELSE CASE
      WHEN TYPEOF(src."zip") IN ('double', 'real')
      THEN REGEXP_REPLACE(CAST(CAST(src."zip" AS DECIMAL(38, 9)) AS VARCHAR), '[.]?0+$', '')
      ELSE CAST(src."zip" AS VARCHAR)
    END
  END = zip_count_lookup.zip__key
LEFT JOIN is_open_day_count_lookup
  ON COALESCE(
    CASE
      WHEN LOWER(CAST(src."Is Open" AS VARCHAR)) IN ('true', 't', 'yes', 'y', '1', '1.0')
      THEN 'true'
      WHEN LOWER(CAST(src."Is Open" AS VARCHAR)) IN ('false', 'f', 'no', 'n', '0', '0.0')
      THEN 'false'
      ELSE CAST(src."Is Open" AS VARCHAR)
    END,
    ''
  ) = COALESCE(is_open_day_count_lookup.is_open__key, '')
  AND (CASE WHEN LOWER(CAST(src."Is Open" AS VARCHAR)) IN ('true', 't', 'yes', 'y', '1', '1.0') THEN 'true' WHEN LOWER(CAST(src."Is Open" AS VARCHAR)) IN ('false', 'f', 'no', 'n', '0', '0.0') THEN 'false' ELSE CAST(src."Is Open" AS VARCHAR) END IS NULL) = (is_open_day_count_lookup.is_open__key IS NULL)
  AND CAST(CAST(src."day" AS DATE) AS VARCHAR) = is_open_day_count_lookup.day__key
LEFT JOIN city_size_hashing_hits
  ON (COALESCE(REPLACE(REPLACE(CAST(src."city" AS VARCHAR), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(CAST(CAST(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS BIGINT) AS VARCHAR), '~0')) = city_size_hashing_hits.phrase
LEFT JOIN text_multi_hot_sums
  ON CAST(src."text" AS VARCHAR) = text_multi_hot_sums.phrase;

-- Training features (KFold, PointInTime). The source must be the whole training set.
-- Compiled for athena by sqlenc, from model f0946ddf3cff (4 rows, 4 features).
WITH training_rows AS (
  SELECT
    CAST(src."city" AS VARCHAR) AS city__key,
    CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS size__key,
    ABS(
      ((FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647) + 327538629) % 2147483647
    ) % 5 AS fold,
    FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) AS row_serial,
    CASE WHEN NOT IS_NAN(CAST(src."y" AS DOUBLE)) THEN CAST(src."y" AS DOUBLE) END AS y
  FROM analytics.shops AS src
), city_sigmoid_targ_sizes AS (
  SELECT
    city__key,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows
  GROUP BY
    city__key
), city_sigmoid_targ_ranks AS (
  SELECT
    *,
    ROW_NUMBER() OVER (
      ORDER BY FLOOR(weight * 1000000 + 0.5e0) DESC, CASE WHEN city__key IS NULL THEN 1 ELSE 0 END, city__key
    ) AS size_rank,
    SUM(CASE WHEN weight > 0 THEN 1 ELSE 0 END) OVER () AS level_count
  FROM city_sigmoid_targ_sizes
), city_sigmoid_targ_flags AS (
  SELECT
    *,
    CAST(CASE WHEN (size_rank < 3 OR level_count <= 3) AND weight > 0 THEN 0 ELSE 1 END AS INTEGER) AS pooled
  FROM city_sigmoid_targ_ranks
), city_sigmoid_targ_rows AS (
  SELECT
    training_rows.*,
    CASE WHEN city_sigmoid_targ_flags.pooled = 0 THEN training_rows.city__key END AS city__key_kept,
    city_sigmoid_targ_flags.pooled AS pooled
  FROM training_rows
  LEFT JOIN city_sigmoid_targ_flags
    ON COALESCE(training_rows.city__key, '') = COALESCE(city_sigmoid_targ_flags.city__key, '')
    AND (training_rows.city__key IS NULL) = (city_sigmoid_targ_flags.city__key IS NULL)
), city_by_fold AS (
  SELECT
    city__key_kept,
    pooled,
    fold,
    CAST(COUNT(y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS s
  FROM city_sigmoid_targ_rows
  WHERE
    fold IS NOT NULL
  GROUP BY
    city__key_kept,
    pooled,
    fold
), city_other_folds AS (
  SELECT
    city__key_kept,
    pooled,
    fold,
    SUM(n) OVER (PARTITION BY city__key_kept, pooled) - n AS n,
    COALESCE(
      SUM(s) OVER (PARTITION BY city__key_kept, pooled ORDER BY fold ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
      0
    ) + COALESCE(
      SUM(s) OVER (
        PARTITION BY city__key_kept, pooled
        ORDER BY fold DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ),
      0
    ) AS s
  FROM city_by_fold
), city_sigmoid_targ_cases AS (
  SELECT DISTINCT
    city__key,
    fold,
    row_serial,
    city__key_kept,
    pooled
  FROM city_sigmoid_targ_rows
), overall_by_fold AS (
  SELECT
    fold,
    CAST(COUNT(y) AS DOUBLE) AS n,
    CAST(COALESCE(SUM(y), 0) AS DOUBLE) AS s
  FROM training_rows
  WHERE
    fold IS NOT NULL
  GROUP BY
    fold
), overall_other_folds AS (
  SELECT
    fold,
    SUM(n) OVER () - n AS n,
    COALESCE(SUM(s) OVER (ORDER BY fold ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) + COALESCE(SUM(s) OVER (ORDER BY fold DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS s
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
      ) * 1.0e0
      ELSE 0
    END AS s,
    overall_other_folds.s AS all_s,
    overall_other_folds.n AS all_n
  FROM city_sigmoid_targ_cases
  LEFT JOIN city_other_folds
    ON COALESCE(city_sigmoid_targ_cases.city__key_kept, '') = COALESCE(city_other_folds.city__key_kept, '')
    AND (city_sigmoid_targ_cases.city__key_kept IS NULL) = (city_other_folds.city__key_kept IS NULL)
    AND COALESCE(city_sigmoid_targ_cases.pooled, 0) = COALESCE(city_other_folds.pooled, 0)
    AND (city_sigmoid_targ_cases.pooled IS NULL) = (city_other_folds.pooled IS NULL)
    AND city_sigmoid_targ_cases.fold = city_other_folds.fold
  LEFT JOIN overall_other_folds
    ON city_sigmoid_targ_cases.fold = overall_other_folds.fold
), city_sigmoid_targ_step_1 AS (
  SELECT
    *,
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
    fold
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
  SELECT
    *,
    n AS height,
    SUM(n) OVER (PARTITION BY size__key, fold ORDER BY y ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS reach,
    SUM(n) OVER (PARTITION BY size__key, fold) AS whole,
    MAX(n) OVER (PARTITION BY size__key, fold) AS tallest
  FROM size_values
), size_stats AS (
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
  SELECT
    each_fold.fold AS fold,
    CASE WHEN training_rows.fold <> each_fold.fold THEN training_rows.y END AS y
  FROM training_rows
  CROSS JOIN each_fold
), overall_values AS (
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
  SELECT
    *,
    n AS height,
    SUM(n) OVER (PARTITION BY fold ORDER BY y ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS reach,
    SUM(n) OVER (PARTITION BY fold) AS whole,
    MAX(n) OVER (PARTITION BY fold) AS tallest
  FROM overall_values
), overall_stats AS (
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
    *,
    s / NULLIF(n, 0) AS mean_y,
    all_s / NULLIF(all_n, 0) AS mean_y_2
  FROM size_target_stats_inputs
), size_target_stats_step_2 AS (
  SELECT
    *,
    CASE WHEN s2 - mean_y * s > ABS(s2) * 1e-13 THEN s2 - mean_y * s ELSE 0 END AS m2,
    CASE WHEN all_s2 - mean_y_2 * all_s > ABS(all_s2) * 1e-13 THEN all_s2 - mean_y_2 * all_s ELSE 0 END AS m2_2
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
    CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END AS size__key,
    CAST(1000000 * TO_UNIXTIME(
      CASE
        WHEN TYPEOF(src."ts") LIKE '%zone'
        THEN CAST(src."ts" AS TIMESTAMP(6) WITH TIME ZONE)
        ELSE WITH_TIMEZONE(CAST(src."ts" AS TIMESTAMP(6)), 'UTC')
      END
    ) AS BIGINT) AS moment,
    CASE WHEN NOT IS_NAN(CAST(src."y" AS DOUBLE)) THEN CAST(src."y" AS DOUBLE) END AS y
  FROM analytics.shops AS src
), size_by_moment AS (
  SELECT
    size__key,
    moment,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows_2
  WHERE
    moment IS NOT NULL
  GROUP BY
    size__key,
    moment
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
  SELECT
    size__key,
    moment,
    weight
  FROM size_running
  WHERE
    turn = 0
), overall_by_moment AS (
  SELECT
    moment,
    CAST(COUNT(*) AS DOUBLE) AS weight
  FROM training_rows_2
  WHERE
    moment IS NOT NULL
  GROUP BY
    moment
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
    moment,
    turn,
    CASE
      WHEN SUM(CASE WHEN weight <> 0 THEN 1 ELSE 0 END * effect) OVER (PARTITION BY era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) > 0
      THEN SUM(weight * growth * effect) OVER (PARTITION BY era ORDER BY due, turn ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) / growth
      ELSE 0
    END AS weight
  FROM overall_events
), overall_past AS (
  SELECT
    moment,
    weight
  FROM overall_running
  WHERE
    turn = 0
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
  city_sigmoid_targ_features.city_sigmoid AS "city_sigmoid",
  size_target_stats_features.size_median AS "size_median",
  size_target_stats_features.size_skewness AS "size_skewness",
  size_count_features.size_count_9d_hl2d AS "size_count_9d_hl2d"
FROM analytics.shops AS src
LEFT JOIN city_sigmoid_targ_features
  ON COALESCE(CAST(src."city" AS VARCHAR), '') = COALESCE(city_sigmoid_targ_features.city__key, '')
  AND (CAST(src."city" AS VARCHAR) IS NULL) = (city_sigmoid_targ_features.city__key IS NULL)
  AND ABS(
    ((FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647) + 327538629) % 2147483647
  ) % 5 = city_sigmoid_targ_features.fold
  AND FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) = city_sigmoid_targ_features.row_serial
LEFT JOIN size_target_stats_features
  ON COALESCE(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END, 0) = COALESCE(size_target_stats_features.size__key, 0)
  AND (CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL) = (size_target_stats_features.size__key IS NULL)
  AND ABS(
    ((FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (FROM_BASE(SUBSTR(TO_HEX(MD5(TO_UTF8(CAST(src."id" AS VARCHAR)))), 1, 8), 16) % 2147483647) + 327538629) % 2147483647
  ) % 5 = size_target_stats_features.fold
LEFT JOIN size_count_features
  ON COALESCE(CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END, 0) = COALESCE(size_count_features.size__key, 0)
  AND (CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL) = (size_count_features.size__key IS NULL)
  AND CAST(1000000 * TO_UNIXTIME(
    CASE
      WHEN TYPEOF(src."ts") LIKE '%zone'
      THEN CAST(src."ts" AS TIMESTAMP(6) WITH TIME ZONE)
      ELSE WITH_TIMEZONE(CAST(src."ts" AS TIMESTAMP(6)), 'UTC')
    END
  ) AS BIGINT) = size_count_features.moment;

-- Features.
-- Compiled for athena by sqlenc, from model c56813187de4 (4 rows, 2 features).
WITH source_rows AS (
  SELECT * FROM shops
), size_effect_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS INTEGER) AS slot
  FROM (VALUES
    (1, 0),
    (2, -2),
    (NULL, 1)
  ) AS v(column1, column2)
), size_effect_places AS (
  SELECT
    CAST(v.column1 AS INTEGER) AS place
  FROM (VALUES
    (0),
    (1)
  ) AS v(column1)
), entries AS (
  SELECT
    CAST(src."id" AS VARCHAR) AS row_key,
    size_effect_places.place + 0 AS place,
    CAST(CASE
      WHEN size_effect_places.place = 0
      THEN CAST(CASE
        WHEN COALESCE(
          CASE
            WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = 0
        THEN 1
        WHEN COALESCE(
          CASE
            WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = -2
        THEN -1
        ELSE 0
      END AS DOUBLE)
      WHEN size_effect_places.place = 1
      THEN CAST(CASE
        WHEN COALESCE(
          CASE
            WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = 1
        THEN 1
        ELSE 0
      END AS DOUBLE)
    END AS DOUBLE) AS amount
  FROM source_rows AS src
  LEFT JOIN size_effect_codes
    ON CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END = size_effect_codes.size__key
  CROSS JOIN size_effect_places
  WHERE
    size_effect_places.place >= 0
    AND COALESCE(
      CASE
        WHEN size_effect_places.place = 0
        THEN CAST(CASE
          WHEN COALESCE(
            CASE
              WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = 0
          THEN 1
          WHEN COALESCE(
            CASE
              WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = -2
          THEN -1
          ELSE 0
        END AS DOUBLE)
        WHEN size_effect_places.place = 1
        THEN CAST(CASE
          WHEN COALESCE(
            CASE
              WHEN CASE WHEN NOT IS_NAN(CAST(src."size" AS DOUBLE)) THEN CAST(src."size" AS DOUBLE) END IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = 1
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
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS BIGINT) AS input_0
  FROM (VALUES
    (0, 1),
    (1, 2),
    (2, NULL),
    (3, NULL),
    (4, -987654321),
    (5, 0)
  ) AS v(column1, column2)
), size_count_lookup AS (
  SELECT
    CAST(v.column1 AS DOUBLE) AS size__key,
    CAST(v.column2 AS BIGINT) AS size_count
  FROM (VALUES
    (1, 1),
    (2, 2),
    (NULL, 1)
  ) AS v(column1, column2)
), computed AS (
  SELECT
    src.sample_row,
    COALESCE(
      CASE
        WHEN CASE WHEN NOT IS_NAN(CAST(src.input_0 AS DOUBLE)) THEN CAST(src.input_0 AS DOUBLE) END IS NULL
        THEN 1
        ELSE size_count_lookup.size_count
      END,
      0
    ) AS "size_count"
  FROM sample_rows AS src
  LEFT JOIN size_count_lookup
    ON CASE WHEN NOT IS_NAN(CAST(src.input_0 AS DOUBLE)) THEN CAST(src.input_0 AS DOUBLE) END = size_count_lookup.size__key
), answers AS (
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS DOUBLE) AS feature_0
  FROM (VALUES
    (0, 1.0e0),
    (1, 2.0e0),
    (2, 1.0e0),
    (3, 1.0e0),
    (4, 0.0e0),
    (5, 0.0e0)
  ) AS v(column1, column2)
), feature_numbers AS (
  SELECT
    CAST(v.column1 AS INTEGER) AS place
  FROM (VALUES
    (0)
  ) AS v(column1)
), compared AS (
  SELECT
    answers.sample_row AS sample_row,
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

CREATE EXTERNAL TABLE analytics.sqlenc_1132489af84c_k_count_lookup (k__key STRING, k_count BIGINT)
ROW FORMAT SERDE 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe'
STORED AS INPUTFORMAT 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat'
OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat'
LOCATION 's3://bucket/lookups/sqlenc_1132489af84c_k_count_lookup/';

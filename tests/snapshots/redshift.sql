-- Features.
-- Compiled for redshift by sqlenc, from model 1abba769b122 (4 rows, 10 features).
WITH size_base_n_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE PRECISION) AS size__key,
    CAST(v.column2 AS INTEGER) AS code
  FROM (
    SELECT '1' AS column1, '1' AS column2 UNION ALL
    SELECT '2', '2' UNION ALL
    SELECT NULL, '3'
  ) AS v
), zip_count_lookup AS (
  SELECT
    COLLATE(CAST(v.column1 AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') AS zip__key,
    CAST(v.column2 AS BIGINT) AS zip_count
  FROM (
    SELECT '10' AS column1, '2' AS column2 UNION ALL
    SELECT '20', '1' UNION ALL
    SELECT '30', '1'
  ) AS v
), is_open_day_count_lookup AS (
  SELECT
    COLLATE(CAST(v.column1 AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') AS is_open__key,
    COLLATE(CAST(v.column2 AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') AS day__key,
    CAST(v.column3 AS BIGINT) AS is_open_day_count
  FROM (
    SELECT 'false' AS column1, '2024-01-05' AS column2, '1' AS column3 UNION ALL
    SELECT 'true', '2024-01-05', '2' UNION ALL
    SELECT NULL, '2024-01-05', '1'
  ) AS v
), city_size_hashing_texts AS (
  SELECT DISTINCT
    COLLATE(
      (COALESCE(REPLACE(REPLACE(COLLATE(CAST(src."city" AS VARCHAR(MAX)), 'case_sensitive'), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(CAST(CAST(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS BIGINT) AS VARCHAR(MAX)), '~0')) || CHR(1),
      'case_sensitive'
    ) AS phrase
  FROM analytics.shops AS src
), city_size_hashing_hits AS (
  SELECT
    city_size_hashing_texts.phrase AS phrase,
    CAST(STRTOL(
      SUBSTRING(MD5(LEFT(city_size_hashing_texts.phrase, LEN(city_size_hashing_texts.phrase) - 1)) FROM 1 FOR 8),
      16
    ) % 2 AS BIGINT) AS slot,
    CAST(CASE
      WHEN SUBSTRING(MD5(LEFT(city_size_hashing_texts.phrase, LEN(city_size_hashing_texts.phrase) - 1)) FROM 9 FOR 1) IN ('1', '3', '5', '7', '9', 'b', 'd', 'f')
      THEN 1
      ELSE -1
    END AS INTEGER) AS amount
  FROM city_size_hashing_texts
  WHERE
    city_size_hashing_texts.phrase IS NOT NULL
)
SELECT
  src.*,
  CASE
    WHEN COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') = ('O''Brien' || CHR(1))
    THEN 1
    ELSE 0
  END AS "city_o_brien",
  CASE
    WHEN COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') = ('back' || CHR(92) || CHR(1))
    THEN 1
    ELSE 0
  END AS "city_back",
  CASE
    WHEN COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') = ('東京 ' || CHR(1))
    THEN 1
    ELSE 0
  END AS "city_東京",
  CASE
    WHEN COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') IS NULL
    THEN 1
    ELSE 0
  END AS "city_null",
  CAST(FLOOR(
    CAST(CASE
      WHEN CASE
        WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END IS NOT NULL
      THEN CASE
        WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END
      ELSE CAST('sqlenc: A level was not fitted: ''size'' is (' || COALESCE(
        CAST(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS VARCHAR(MAX)),
        'NULL'
      ) || '). Fit again, or leave out unseen=error.' AS INTEGER)
    END % 9 AS DOUBLE PRECISION) / 3
  ) AS INTEGER) AS "size_digit_0",
  CAST(FLOOR(
    CAST(CASE
      WHEN CASE
        WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END IS NOT NULL
      THEN CASE
        WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
        THEN 3
        ELSE size_base_n_codes.code
      END
      ELSE CAST('sqlenc: A level was not fitted: ''size'' is (' || COALESCE(
        CAST(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS VARCHAR(MAX)),
        'NULL'
      ) || '). Fit again, or leave out unseen=error.' AS INTEGER)
    END % 3 AS DOUBLE PRECISION) / 1
  ) AS INTEGER) AS "size_digit_1",
  COALESCE(zip_count_lookup.zip_count, 0) AS "zip_count",
  COALESCE(is_open_day_count_lookup.is_open_day_count, 0) AS "is_open_day_count",
  CASE WHEN city_size_hashing_hits.slot = 0 THEN city_size_hashing_hits.amount ELSE 0 END AS "city_size_hash_0",
  CASE WHEN city_size_hashing_hits.slot = 1 THEN city_size_hashing_hits.amount ELSE 0 END AS "city_size_hash_1"
FROM analytics.shops AS src
LEFT JOIN size_base_n_codes
  ON NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) = size_base_n_codes.size__key
LEFT JOIN zip_count_lookup
  ON COLLATE(
    CASE
      WHEN COLLATE(CAST(src."zip" AS VARCHAR(MAX)), 'case_sensitive') LIKE '%.0'
      THEN SUBSTRING(CAST(src."zip" AS VARCHAR(MAX)) FROM 1 FOR LENGTH(CAST(src."zip" AS VARCHAR(MAX))) - 2)
      ELSE CAST(src."zip" AS VARCHAR(MAX))
    END || CHR(1),
    'case_sensitive'
  ) = zip_count_lookup.zip__key
LEFT JOIN is_open_day_count_lookup
  ON COALESCE(
    COLLATE(
      CASE
        WHEN COLLATE(
          LOWER(
            CASE
              WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
              THEN 'true'
              WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
              THEN 'false'
            END
          ),
          'case_sensitive'
        ) IN ('true', 't', 'yes', 'y', '1', '1.0')
        THEN 'true'
        WHEN COLLATE(
          LOWER(
            CASE
              WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
              THEN 'true'
              WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
              THEN 'false'
            END
          ),
          'case_sensitive'
        ) IN ('false', 'f', 'no', 'n', '0', '0.0')
        THEN 'false'
        ELSE CASE
          WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
          THEN 'true'
          WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
          THEN 'false'
        END
      END || CHR(1),
      'case_sensitive'
    ),
    ''
  ) = COALESCE(is_open_day_count_lookup.is_open__key, '')
  AND CASE
    WHEN COLLATE(
      CASE
        WHEN COLLATE(
          LOWER(
            CASE
              WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
              THEN 'true'
              WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
              THEN 'false'
            END
          ),
          'case_sensitive'
        ) IN ('true', 't', 'yes', 'y', '1', '1.0')
        THEN 'true'
        WHEN COLLATE(
          LOWER(
            CASE
              WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
              THEN 'true'
              WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
              THEN 'false'
            END
          ),
          'case_sensitive'
        ) IN ('false', 'f', 'no', 'n', '0', '0.0')
        THEN 'false'
        ELSE CASE
          WHEN src."Is Open" IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1')
          THEN 'true'
          WHEN src."Is Open" IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', '0')
          THEN 'false'
        END
      END || CHR(1),
      'case_sensitive'
    ) IS NULL
    THEN 1
    ELSE 0
  END = CASE WHEN is_open_day_count_lookup.is_open__key IS NULL THEN 1 ELSE 0 END
  AND COLLATE(TO_CHAR(CAST(src."day" AS DATE), 'YYYY-MM-DD') || CHR(1), 'case_sensitive') = is_open_day_count_lookup.day__key
LEFT JOIN city_size_hashing_hits
  ON COLLATE(
    (COALESCE(REPLACE(REPLACE(COLLATE(CAST(src."city" AS VARCHAR(MAX)), 'case_sensitive'), '~', '~~'), '|', '~|'), '~0') || '|' || COALESCE(CAST(CAST(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS BIGINT) AS VARCHAR(MAX)), '~0')) || CHR(1),
    'case_sensitive'
  ) = city_size_hashing_hits.phrase;

-- Training features (KFold, PointInTime). The source must be the whole training set.
-- Compiled for redshift by sqlenc, from model f0946ddf3cff (4 rows, 4 features).
WITH training_rows AS (
  SELECT
    COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') AS city__key,
    NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS size__key,
    ABS(
      ((STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647) + 327538629) % 2147483647
    ) % 5 AS fold,
    STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) AS row_serial,
    NULLIF(CAST(src."y" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS y
  FROM analytics.shops AS src
), city_sigmoid_targ_sizes AS (
  SELECT
    training_rows.city__key AS city__key,
    CAST(COUNT(*) AS DOUBLE PRECISION) AS weight
  FROM training_rows
  GROUP BY
    training_rows.city__key
), city_sigmoid_targ_ranks AS (
  SELECT
    city_sigmoid_targ_sizes.*,
    ROW_NUMBER() OVER (
      ORDER BY FLOOR(city_sigmoid_targ_sizes.weight * 1000000 + CAST('0.5e0' AS DOUBLE PRECISION)) DESC, CASE WHEN city_sigmoid_targ_sizes.city__key IS NULL THEN 1 ELSE 0 END, city_sigmoid_targ_sizes.city__key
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
    END AS INTEGER) AS pooled
  FROM city_sigmoid_targ_ranks
), city_sigmoid_targ_rows AS (
  SELECT
    training_rows.*,
    CASE WHEN city_sigmoid_targ_flags.pooled = 0 THEN training_rows.city__key END AS city__key_kept,
    city_sigmoid_targ_flags.pooled AS pooled
  FROM training_rows
  LEFT JOIN city_sigmoid_targ_flags
    ON COALESCE(training_rows.city__key, '') = COALESCE(city_sigmoid_targ_flags.city__key, '')
    AND CASE WHEN training_rows.city__key IS NULL THEN 1 ELSE 0 END = CASE WHEN city_sigmoid_targ_flags.city__key IS NULL THEN 1 ELSE 0 END
), city_by_fold AS (
  SELECT
    city_sigmoid_targ_rows.city__key_kept AS city__key_kept,
    city_sigmoid_targ_rows.pooled AS pooled,
    city_sigmoid_targ_rows.fold AS fold,
    CAST(COUNT(city_sigmoid_targ_rows.y) AS DOUBLE PRECISION) AS n,
    CAST(COALESCE(SUM(city_sigmoid_targ_rows.y), 0) AS DOUBLE PRECISION) AS s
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
    CAST(COUNT(training_rows.y) AS DOUBLE PRECISION) AS n,
    CAST(COALESCE(SUM(training_rows.y), 0) AS DOUBLE PRECISION) AS s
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
        ) + 1 AS DOUBLE PRECISION) / (ABS(((city_sigmoid_targ_cases.row_serial % 2147483647 * 1454931153 + 302573031) % 2147483647 * (city_sigmoid_targ_cases.row_serial % 2147483647) + 1101686426) % 2147483647) + 1)
      ) * CAST('1.0e0' AS DOUBLE PRECISION)
      ELSE 0
    END AS s,
    overall_other_folds.s AS all_s,
    overall_other_folds.n AS all_n
  FROM city_sigmoid_targ_cases
  LEFT JOIN city_other_folds
    ON COALESCE(city_sigmoid_targ_cases.city__key_kept, '') = COALESCE(city_other_folds.city__key_kept, '')
    AND CASE WHEN city_sigmoid_targ_cases.city__key_kept IS NULL THEN 1 ELSE 0 END = CASE WHEN city_other_folds.city__key_kept IS NULL THEN 1 ELSE 0 END
    AND COALESCE(city_sigmoid_targ_cases.pooled, 0) = COALESCE(city_other_folds.pooled, 0)
    AND CASE WHEN city_sigmoid_targ_cases.pooled IS NULL THEN 1 ELSE 0 END = CASE WHEN city_other_folds.pooled IS NULL THEN 1 ELSE 0 END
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
    CAST(COUNT(size_visible.y) AS DOUBLE PRECISION) AS n,
    CAST(COALESCE(SUM(size_visible.y), 0) AS DOUBLE PRECISION) AS s,
    CAST(COALESCE(SUM(size_visible.y * size_visible.y), 0) AS DOUBLE PRECISION) AS s2,
    CAST(COALESCE(SUM(size_visible.y * size_visible.y * size_visible.y), 0) AS DOUBLE PRECISION) AS s3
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
        LEAST(size_ranked.reach, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION) + 1) - GREATEST(
          size_ranked.reach - size_ranked.height,
          GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION)
        ),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(size_ranked.reach, GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION) + 1) - GREATEST(
            size_ranked.reach - size_ranked.height,
            GREATEST(size_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION)
          ),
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
    CAST(COUNT(overall_visible.y) AS DOUBLE PRECISION) AS n,
    CAST(COALESCE(SUM(overall_visible.y), 0) AS DOUBLE PRECISION) AS s,
    CAST(COALESCE(SUM(overall_visible.y * overall_visible.y), 0) AS DOUBLE PRECISION) AS s2,
    CAST(COALESCE(SUM(overall_visible.y * overall_visible.y * overall_visible.y), 0) AS DOUBLE PRECISION) AS s3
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
        LEAST(overall_ranked.reach, GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION) + 1) - GREATEST(
          overall_ranked.reach - overall_ranked.height,
          GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION)
        ),
        0
      )
    ) / NULLIF(
      SUM(
        GREATEST(
          LEAST(overall_ranked.reach, GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION) + 1) - GREATEST(
            overall_ranked.reach - overall_ranked.height,
            GREATEST(overall_ranked.whole - 1, 0) * CAST('0.5e0' AS DOUBLE PRECISION)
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
    CASE WHEN s2 - mean_y * s > ABS(s2) * CAST('1e-13' AS DOUBLE PRECISION) THEN s2 - mean_y * s ELSE 0 END AS m2,
    CASE
      WHEN all_s2 - mean_y_2 * all_s > ABS(all_s2) * CAST('1e-13' AS DOUBLE PRECISION)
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
    NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS size__key,
    DATEDIFF(
      microsecond,
      CAST('1970-01-01' AS TIMESTAMP),
      CASE
        WHEN TIMEZONE('Asia/Tokyo', COALESCE(src."ts", CAST(NULL AS TIMESTAMP))) > TIMEZONE('UTC', COALESCE(src."ts", CAST(NULL AS TIMESTAMP)))
        THEN CAST(TIMEZONE('UTC', COALESCE(src."ts", CAST(NULL AS TIMESTAMP))) AS TIMESTAMP)
        ELSE CAST(src."ts" AS TIMESTAMP)
      END
    ) AS moment,
    NULLIF(CAST(src."y" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) AS y
  FROM analytics.shops AS src
), size_by_moment AS (
  SELECT
    training_rows_2.size__key AS size__key,
    training_rows_2.moment AS moment,
    CAST(COUNT(*) AS DOUBLE PRECISION) AS weight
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
      CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END AS DOUBLE PRECISION) / 17280000000000
    ) AS BIGINT) + turns.next_era AS era,
    POWER(
      CAST(2 AS DOUBLE PRECISION),
      CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END - (CAST(FLOOR(CAST(CASE WHEN turns.turn = 0 THEN size_by_moment.moment - 86400000000 ELSE size_by_moment.moment END AS DOUBLE PRECISION) / 17280000000000) AS BIGINT) + turns.next_era) * 17280000000000 AS DOUBLE PRECISION) / 172800000000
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
    CAST(COUNT(*) AS DOUBLE PRECISION) AS weight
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
      CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END AS DOUBLE PRECISION) / 17280000000000
    ) AS BIGINT) + turns.next_era AS era,
    POWER(
      CAST(2 AS DOUBLE PRECISION),
      CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END - (CAST(FLOOR(CAST(CASE WHEN turns.turn = 0 THEN overall_by_moment.moment - 86400000000 ELSE overall_by_moment.moment END AS DOUBLE PRECISION) / 17280000000000) AS BIGINT) + turns.next_era) * 17280000000000 AS DOUBLE PRECISION) / 172800000000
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
  city_sigmoid_targ_features.city_sigmoid AS "city_sigmoid",
  size_target_stats_features.size_median AS "size_median",
  size_target_stats_features.size_skewness AS "size_skewness",
  size_count_features.size_count_9d_hl2d AS "size_count_9d_hl2d"
FROM analytics.shops AS src
LEFT JOIN city_sigmoid_targ_features
  ON COALESCE(COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive'), '') = COALESCE(city_sigmoid_targ_features.city__key, '')
  AND CASE
    WHEN COLLATE(CAST(src."city" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') IS NULL
    THEN 1
    ELSE 0
  END = CASE WHEN city_sigmoid_targ_features.city__key IS NULL THEN 1 ELSE 0 END
  AND ABS(
    ((STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647) + 327538629) % 2147483647
  ) % 5 = city_sigmoid_targ_features.fold
  AND STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) = city_sigmoid_targ_features.row_serial
LEFT JOIN size_target_stats_features
  ON COALESCE(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)), 0) = COALESCE(size_target_stats_features.size__key, 0)
  AND CASE
    WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
    THEN 1
    ELSE 0
  END = CASE WHEN size_target_stats_features.size__key IS NULL THEN 1 ELSE 0 END
  AND ABS(
    ((STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647 * 1813694098 + 2102784856) % 2147483647 * (STRTOL(SUBSTRING(MD5(CAST(src."id" AS VARCHAR(MAX))) FROM 1 FOR 8), 16) % 2147483647) + 327538629) % 2147483647
  ) % 5 = size_target_stats_features.fold
LEFT JOIN size_count_features
  ON COALESCE(NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)), 0) = COALESCE(size_count_features.size__key, 0)
  AND CASE
    WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
    THEN 1
    ELSE 0
  END = CASE WHEN size_count_features.size__key IS NULL THEN 1 ELSE 0 END
  AND DATEDIFF(
    microsecond,
    CAST('1970-01-01' AS TIMESTAMP),
    CASE
      WHEN TIMEZONE('Asia/Tokyo', COALESCE(src."ts", CAST(NULL AS TIMESTAMP))) > TIMEZONE('UTC', COALESCE(src."ts", CAST(NULL AS TIMESTAMP)))
      THEN CAST(TIMEZONE('UTC', COALESCE(src."ts", CAST(NULL AS TIMESTAMP))) AS TIMESTAMP)
      ELSE CAST(src."ts" AS TIMESTAMP)
    END
  ) = size_count_features.moment;

-- Features.
-- Compiled for redshift by sqlenc, from model c56813187de4 (4 rows, 2 features).
WITH source_rows AS (
  SELECT * FROM shops
), size_effect_codes AS (
  SELECT
    CAST(v.column1 AS DOUBLE PRECISION) AS size__key,
    CAST(v.column2 AS INTEGER) AS slot
  FROM (
    SELECT '1' AS column1, '0' AS column2 UNION ALL
    SELECT '2', '-2' UNION ALL
    SELECT NULL, '1'
  ) AS v
), size_effect_places AS (
  SELECT
    CAST(v.column1 AS INTEGER) AS place
  FROM (
    SELECT '0' AS column1 UNION ALL
    SELECT '1'
  ) AS v
), entries AS (
  SELECT
    COLLATE(CAST(src."id" AS VARCHAR(MAX)) || CHR(1), 'case_sensitive') AS row_key,
    size_effect_places.place + 0 AS place,
    CAST(CASE
      WHEN size_effect_places.place = 0
      THEN CAST(CASE
        WHEN COALESCE(
          CASE
            WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = 0
        THEN 1
        WHEN COALESCE(
          CASE
            WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = -2
        THEN -1
        ELSE 0
      END AS DOUBLE PRECISION)
      WHEN size_effect_places.place = 1
      THEN CAST(CASE
        WHEN COALESCE(
          CASE
            WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
            THEN 1
            ELSE size_effect_codes.slot
          END,
          -1
        ) = 1
        THEN 1
        ELSE 0
      END AS DOUBLE PRECISION)
    END AS DOUBLE PRECISION) AS amount
  FROM source_rows AS src
  LEFT JOIN size_effect_codes
    ON NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) = size_effect_codes.size__key
  CROSS JOIN size_effect_places
  WHERE
    size_effect_places.place >= 0
    AND COALESCE(
      CASE
        WHEN size_effect_places.place = 0
        THEN CAST(CASE
          WHEN COALESCE(
            CASE
              WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = 0
          THEN 1
          WHEN COALESCE(
            CASE
              WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = -2
          THEN -1
          ELSE 0
        END AS DOUBLE PRECISION)
        WHEN size_effect_places.place = 1
        THEN CAST(CASE
          WHEN COALESCE(
            CASE
              WHEN NULLIF(CAST(src."size" AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
              THEN 1
              ELSE size_effect_codes.slot
            END,
            -1
          ) = 1
          THEN 1
          ELSE 0
        END AS DOUBLE PRECISION)
      END,
      1
    ) <> 0
)
SELECT
  LEFT(entries.row_key, LEN(entries.row_key) - 1) AS "id",
  entries.place AS "feature",
  entries.amount AS "value"
FROM entries;

-- Self-check of sqlenc model 3b08b08f2d7f on redshift, for serving.
-- No rows: this engine computes the same features as DuckDB. Otherwise each row is a difference.
WITH sample_rows AS (
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS BIGINT) AS input_0
  FROM (
    SELECT '0' AS column1, '1' AS column2 UNION ALL
    SELECT '1', '2' UNION ALL
    SELECT '2', NULL UNION ALL
    SELECT '3', NULL UNION ALL
    SELECT '4', '-987654321' UNION ALL
    SELECT '5', '0'
  ) AS v
), size_count_lookup AS (
  SELECT
    CAST(v.column1 AS DOUBLE PRECISION) AS size__key,
    CAST(v.column2 AS BIGINT) AS size_count
  FROM (
    SELECT '1' AS column1, '1' AS column2 UNION ALL
    SELECT '2', '2' UNION ALL
    SELECT NULL, '1'
  ) AS v
), computed AS (
  SELECT
    src.sample_row,
    COALESCE(
      CASE
        WHEN NULLIF(CAST(src.input_0 AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) IS NULL
        THEN 1
        ELSE size_count_lookup.size_count
      END,
      0
    ) AS "size_count"
  FROM sample_rows AS src
  LEFT JOIN size_count_lookup
    ON NULLIF(CAST(src.input_0 AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION)) = size_count_lookup.size__key
), answers AS (
  SELECT
    CAST(v.column1 AS BIGINT) AS sample_row,
    CAST(v.column2 AS DOUBLE PRECISION) AS feature_0
  FROM (
    SELECT '0' AS column1, '1.0' AS column2 UNION ALL
    SELECT '1', '2.0' UNION ALL
    SELECT '2', '1.0' UNION ALL
    SELECT '3', '1.0' UNION ALL
    SELECT '4', '0.0' UNION ALL
    SELECT '5', '0.0'
  ) AS v
), feature_numbers AS (
  SELECT
    CAST(v.column1 AS INTEGER) AS place
  FROM (
    SELECT '0' AS column1
  ) AS v
), compared AS (
  SELECT
    answers.sample_row AS sample_row,
    CASE WHEN feature_numbers.place = 0 THEN 'size_count' END AS feature,
    CASE WHEN feature_numbers.place = 0 THEN answers.feature_0 END AS expected,
    CASE WHEN feature_numbers.place = 0 THEN CAST(computed."size_count" AS DOUBLE PRECISION) END AS actual,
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
  OR (compared.tolerant = 1 AND CASE WHEN ABS(compared.actual - compared.expected) <= ABS(compared.expected) * CAST('1e-09' AS DOUBLE PRECISION) + CAST('1e-11' AS DOUBLE PRECISION) OR (compared.actual IS NULL AND compared.expected IS NULL) THEN 1 ELSE 0 END = 0)
  OR compared.cell_count <> 6;

-- Lookup tables of sqlenc model 1132489af84c, for redshift.

CREATE TABLE analytics.sqlenc_1132489af84c_k_count_lookup (k__key VARCHAR(MAX), k_count BIGINT);

COPY analytics.sqlenc_1132489af84c_k_count_lookup FROM 's3://bucket/lookups/sqlenc_1132489af84c_k_count_lookup/rows.parquet' IAM_ROLE default FORMAT AS PARQUET;

select given.row_total as rows_in, encoded.row_total as rows_out
from (select count(*) as row_total from {{ << rows >> }}) as given
cross join (select count(*) as row_total from {{ ref('<< model >>') }}) as encoded
where given.row_total <> encoded.row_total

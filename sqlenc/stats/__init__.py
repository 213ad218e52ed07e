"""Which sums describe a level, and the SQL that adds them up."""

<% include "dbt/notice.sql" %>
{{ config(
    materialized='incremental',
    full_refresh=false,
    tags=['<< name >>_fit'],
    post_hook=["{{ << name >>_drop_old_stats() }}", "{{ 'analyze ' ~ this if target.type == 'postgres' }}"]
) }}
-- depends_on: {{ << options.counted_rows >> }}

{% set newest = << name >>_generations()[1] if is_incremental() else 0 %}
{% if newest and not << name >>_is_refit() %}
select * from {{ this }} where 1 = 0
{% else %}
{% set generation = newest + 1 %}
<% if appends %>
{% set watermark = -9000000000000000000 %}
{% if newest and not flags.FULL_REFRESH %}
  {# Count again if counted rows have changed, but never forget rows that the source has lost. #}
  {% set changes = run_query(<< model >>_changes(this)) %}
  {% if changes | length == 0 or changes[0][0] < changes[0][1] %}
    {% set generation = newest %}
    {% set watermark = '(select coalesce(max(counted_through), ' ~ watermark ~ ') from ' ~ this ~ ' where generation = ' ~ newest ~ ')' %}
  {% endif %}
{% endif %}
<% endif %>
<< sql >>
{% endif %}

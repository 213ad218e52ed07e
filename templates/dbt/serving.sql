<% include "dbt/notice.sql" %>
<% if pending %>
{% set key %}
<< key >>
{% endset %}
{{ config(materialized='incremental', unique_key=key | trim) }}

{# The rows that are new, have changed, or were encoded by another model. #}
{% set held = adapter.get_columns_in_relation(this) | map(attribute='name') | map('lower') | list if is_incremental() else [] %}
{% set pending %}
(
{% if << compared >> | reject('in', held) | list %}
<< every >>
{% else %}
<< pending >>
{% endif %}
)
{% endset %}
<% else %>
{{ config(materialized='<< options.materialize >>') }}
<% endif %>

<< sql >>

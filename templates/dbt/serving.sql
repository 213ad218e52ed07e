<% include "dbt/notice.sql" %>
<% if pending %>
{% set key %}
<< key >>
{% endset %}
{{ config(materialized='incremental', unique_key=key | trim) }}
<% if "spark" in dialects %>
{# Only a table format such as delta can replace rows. Without one, each run builds all rows. #}
{% if target.type == 'spark' and var('<< name >>_file_format', none) %}
  {{ config(incremental_strategy='merge', file_format=var('<< name >>_file_format')) }}
{% elif target.type == 'spark' %}
  {{ config(materialized='table') }}
{% endif %}
<% endif %>
<% for dialect, settings in merging.items() if dialect in dialects %>
{% if target.type == '<< dialect >>' %}
  {{ config(<< settings >>) }}
{% endif %}
<% endfor %>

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

<% include "dbt/notice.sql" %>
<% if options.materialize == "incremental" %>
{% set key %}
<< key >>
{% endset %}
{{ config(materialized='incremental', unique_key=key | trim, on_schema_change='sync_all_columns') }}

{# Rows that an earlier model encoded are encoded again. #}
{% set pending %}
(
  select given.*, '<< fingerprint >>' as << name >>_model
  from {{ << options.rows >> }} as given
  {% if is_incremental() %}
  where not exists (
    select 1 from {{ this }} as done
    where done.{{ key | trim }} = given.{{ key | trim }} and done.<< name >>_model = '<< fingerprint >>'
  )
  {% endif %}
)
{% endset %}
<% if sql %>
<< sql >>
<% else %>
{{ << name >>_encode(pending) }}
<% endif %>
<% else %>
{{ config(materialized='<< options.materialize >>') }}

{{ << name >>_encode(<< options.rows >>) }}
<% endif %>

<% include "dbt/notice.sql" %>
{# What the test << test >> finds. A test that read these rows itself would be selected with them. #}
{{ config(materialized='ephemeral') }}

<< sql >>

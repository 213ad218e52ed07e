<% include "dbt/notice.sql" %>
<% if severity %>
{{ config(severity=<< severity >>) }}
<% endif %>
-- Finds out whether << model >> << what >>.
-- depends_on: {{ ref('<< model >>') }}

<< sql >>

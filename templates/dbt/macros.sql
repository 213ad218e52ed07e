<% include "dbt/notice.sql" %>

{# The columns of any relation, followed by its serving features. #}
{% macro << name >>_encode(relation) %}
<< sql >>
{% endmacro %}
<% if in_warehouse %>

{# Whether this run names the stats themselves. Running the whole project refits nothing. #}
{% macro << name >>_is_refit() %}
  {% set selectors = invocation_args_dict.get('select') or [] %}
  {% set chosen = ([selectors] if selectors is string else selectors) | join(' ') | replace(',', ' ') | replace('+', ' ') %}
  {{ return('tag:<< name >>_fit' in chosen.split() or this.name in chosen.split()) }}
{% endmacro %}

{# The variable << name >>_as_of in its column's unit, which for a time is microseconds. #}
{% macro << name >>_as_of(is_time) %}
  {% set given = var('<< name >>_as_of', none) %}
  {% if given is none %}
    {{ return('NULL') }}
  {% elif not is_time %}
    {{ return(given if given is number else exceptions.raise_compiler_error('<< name >>_as_of must be a number.')) }}
  {% endif %}
  {% set time = modules.datetime.datetime.fromisoformat(given | string) %}
  {% set epoch = modules.datetime.datetime(1970, 1, 1, tzinfo=modules.pytz.utc if time.tzinfo else none) %}
  {{ return((time - epoch) // modules.datetime.timedelta(microseconds=1)) }}
{% endmacro %}

{% macro << name >>_clear_stats(appends) %}
  {%- if is_incremental() and << name >>_is_refit() and (flags.FULL_REFRESH or not appends) -%}
    delete from {{ this }} where 1 = 1
  {%- endif -%}
{% endmacro %}
<% endif %>

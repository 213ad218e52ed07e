<% include "dbt/notice.sql" %>

{# The columns of any relation, followed by its serving features. #}
{% macro << name >>_encode(relation) %}
<< sql >>
{% endmacro %}
<% if training %>

{# The same with training features. The relation must be <% if options.history %>placed in the history<% else %>the whole training set<% endif %>. #}
{% macro << name >>_train(relation) %}
<< training >>
{% endmacro %}
<% endif %>
<% if seed %>

{# Drops the seeds of other exports of this name: dbt run-operation << name >>_drop_old_seeds #}
{% macro << name >>_drop_old_seeds() %}
  {% set current = ref('<< seed >>') %}
  {% for listed in list_relations_without_caching(current) %}
    {% set table = current.replace_path(identifier=listed[1]) %}
    {% set model = modules.re.match('<< name >>_([0-9a-f]{12})_', table.identifier | lower) %}
    {% if model and model[1] != '<< fingerprint >>' %}
      {# Without cascade, so that a view which still reads it is not dropped too. #}
      {% call statement(auto_begin=true) %}drop table {{ table }}{% endcall %}
      {% do adapter.commit() %}
      {% do log('Dropped ' ~ table, info=true) %}
    {% endif %}
  {% endfor %}
{% endmacro %}
<% endif %>
<% if options.fit_in_warehouse %>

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

{# The oldest and the newest count in this table of stats, or 0. #}
{% macro << name >>_generations() %}
  {% set found = run_query('select coalesce(min(generation), 0) as oldest, coalesce(max(generation), 0) as newest from ' ~ this) %}
  {{ return(found[0] | map('int') | list) }}
{% endmacro %}

{% macro << name >>_drop_old_stats() %}
  {%- set oldest, newest = << name >>_generations() if execute else (0, 0) -%}
  {%- if oldest < newest -%}
    delete from {{ this }} where generation < {{ newest }}
  {%- endif -%}
{% endmacro %}
<% for model, sql in changes.items() %>

{% macro << model >>_changes(stats) %}
<< sql >>
{% endmacro %}
<% endfor %>
<% endif %>

{# Written by sqlenc, for all of its exports. It changes nothing for other seeds. #}

{# dbt calls a macro for each cell of a seed. This sends each column as one array instead. #}
{% macro postgres__load_csv_rows(model, agate_table) %}
  {% if target.type != 'postgres' or not (model.config.meta or {}).get('sqlenc_model') %}
    {{ return(default__load_csv_rows(model, agate_table)) }}
  {% endif %}
  {% set arrays, columns = [], [] %}
  {% for column in agate_table.columns %}
    {% do arrays.append('cast(cast(%s as text[]) as ' ~ model.config.column_types[column.name] ~ '[])') %}
    {% do columns.append(column.values() | list) %}
  {% endfor %}
  {% set sql = 'insert into ' ~ this ~ ' select * from unnest(' ~ arrays | join(', ') ~ ')' %}
  {% do adapter.add_query(sql, bindings=columns) %}
  {% do adapter.add_query('analyze ' ~ this) %}
  {{ return(sql) }}
{% endmacro %}

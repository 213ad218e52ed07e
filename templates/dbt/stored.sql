{% set stored %}
(
<< rows >>
)
{% endset %}
select * from (
<< encoded >>
) as compared
where
<< is_wrong >>

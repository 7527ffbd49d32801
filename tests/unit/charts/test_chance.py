import json

from reckoner_ng.charts.chance import ChartExperiments, without_chance
from reckoner_ng.charts.contents import contents_of, load
from reckoner_ng.model.pins import MARKER
from tests.support.repositories import write_chart

NAMES = 'htpasswd: {{ .Values.htpasswd | default "bcrypt" }} {{ $bcrypt }} randAlphaNum {{ "{{ now }}" }}\n'


def experiments_on(folder):
    return ChartExperiments(load(folder).as_chart(folder), lambda chart, values: (contents_of(chart), values.inline))


def test_only_calls_are_replaced_and_each_gets_a_marker_of_its_own():
    template = NAMES + "{{ randAlphaNum 8 }} {{ 8 | randAlphaNum }}"
    first, second = MARKER.findall(without_chance(template, "a", None))
    assert first != second
    assert (
        without_chance(template, "a", {second}) == NAMES + f'{{{{ randAlphaNum 8 }}}} {{{{ 8 | coalesce "{second}" }}}}'
    )


def test_a_salt_is_found_wherever_tpl_may_render_it(tmp_path):
    call, unsalted = "{{ .Values.b | bcrypt }}", '{{ .Values.b | printf "%x" }}'
    chart = write_chart(tmp_path / "web", files={"templates/a.yaml": NAMES})
    assert [experiments_on(chart).has_salt(values) for values in ({"a": NAMES}, {"a": [call]})] == [False, True]
    write_chart(chart / "charts/db", files={"templates/a.yaml": NAMES + call, "values.yaml": f'a: "{call}"'})
    contents, values = experiments_on(chart).render({"a": [call]})
    files = contents.subcharts[0].files
    assert files["templates/a.yaml"].decode() == NAMES + unsalted
    assert (json.loads(files["values.yaml"]), values) == ({"a": unsalted}, {"a": [unsalted]})

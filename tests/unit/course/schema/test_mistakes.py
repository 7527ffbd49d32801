import pytest

from reckoner_ng.model.errors import CourseError


def test_all_mistakes_are_reported_at_once_in_file_order(load, tmp_path):
    with pytest.raises(CourseError) as refusal:
        load("""
            namespace: shop
            releases:
              - name: web
                depend_on: [db]
                timeout: soon
              - {name: db, depends_on: [cach]}
              - {name: cache, depends_on: [queue], wait: true, wait: false}
              - {name: queue, depends_on: [cache]}
              - {name: db}
        """)
    assert str(refusal.value).replace(f"{tmp_path}/", "").splitlines() == [
        "Course file has schema validation errors",
        'course.yml:4:5: unknown key "depend_on" in release "web". Did you mean "depends_on"?',
        'course.yml:5:14: "timeout" in release "web" cannot be "soon". '
        "Write a duration such as 90s, 5m or 1h30m, or a number of seconds.",
        'course.yml:6:29: release "db" depends on "cach", which is not in the course. Did you mean "cache"?',
        'course.yml:7:32: dependency cycle: cache -> queue -> cache. Remove one of these from "depends_on".',
        'course.yml:7:52: duplicate key "wait", first on line 7. Remove one.',
        'course.yml:9:12: duplicate release "shop/db", first on line 6. Give one another name, namespace or context.',
        'warning: course.yml:1:1: a release with no "repository" uses the one named "stable". '
        'Set "repository" to say which.',
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("dependsOn: a", 'Did you mean "depends_on"?'),
        ("needs: a", 'Did you mean "depends_on"?'),
        ("set_values: {}", 'Did you mean "set-values"?'),
        ("repo: a", 'Did you mean "repository"?'),
        ("wiat: true", 'Did you mean "wait"?'),
        ("hooks: {preInstall: a}", 'in "hooks" of release "web". Did you mean "pre_install"?'),
        ("disabled: true", 'write "enabled: false"'),
        ("values:\nimage: a\nreplicas: 2", 'Indent the values further than "values"'),
        ("set-values:\nversion: 1\na.b: 2", 'Indent the values further than "set-values"'),
        ("namespace_management: {metadata: {labels: {a b: c}}}", '"a b" as the key of a label'),
        ("namespace_management: {metadata: {labels: {A.io/b: c}}}", "as the key of a label"),
        ("namespace_management: {metadata: {labels: {a: c d}}}", '"c d" as the value of a label'),
        (f"namespace_management: {{metadata: {{labels: {{a: {'b' * 64}}}}}}}", "as the value of a label"),
        ("namespace_management: {metadata: {annotations: {a/b/c: d}}}", "as the key of an annotation"),
        ("remediation: fix", "one of: notify, force, purge"),
        ("wait: maybe", "true or false"),
        ("retries: -1", "whole number"),
        ("timeout: 0s", "cannot be zero"),
        ("namespace: My_Shop", "lower-case"),
        ('files: "~\\0"', "no control characters"),
        ("values: [a]", "has a list where a map belongs"),
        ("values: {a: .inf}", "no infinite numbers"),
        ("hooks: {pre_install: [echo a: b]}", "Put quotes around"),
        ("set-values: {'a[x]': 1}", "not a --set path"),
        ("plugin: a\nplugins: b", "mean the same"),
        ("ready_when: {kind: A}", '"name" must be set'),
        ("ready_when: {kind: A, name: ../b}", "name of one object"),
        ("ready_when: {kind: A, name: a, field: a, condition: B}", "not both"),
        ("ready_when: {kind: A, name: a, equals: b}", 'Add "field"'),
        ("ready_when: {kind: A, name: a, status: 'True'}", 'Add "condition"'),
        ("ready_when: {kind: A, name: a, field: 'a[*]'}", "not a path to a field"),
        ("helm_args: --kube-context", "no name after it"),
        ("helm_args: --kube-context=a\ncontext: b", "different clusters"),
    ],
)
def test_a_mistake_in_a_release_gives_one_error(release, errors, body, cause):
    (message,) = errors(release, body)
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("- a", "not a map"),
        ("image: nginx", "has no releases"),
        ("namespace: a\napps: [{name: a}]", "has no releases"),
        ("namespace: a\nreleases: [cm]", 'Write "- name: cm"'),
        ("charts:\nreleases:", "not both"),
        ("schema: v2\ncharts:", "reckoner-ng convert"),
        ("schema: v1\nreleases:", "schema: v2"),
        ("schema: v3\nreleases:", "one of: v1, v2"),
        ("release: []", 'Did you mean "releases"?'),
        ("releases:\n---\nreleases:", "second YAML document"),
        ("releases: [{name: a}]", "has no namespace"),
        ("namespce: a\nreleases: [{name: a}]", 'Did you mean "namespace"?'),
        ("namespace: a\nreleases: [{chart: a}]", '"name" must be set'),
        ("namespace: a\nreleases: [{nmae: a}, {name: b, depends_on: a}]", 'Did you mean "name"?'),
        ("namespace: a\nreleases: [{name: my_app}, {name: b, depends_on: my_app}]", "Helm wants a release name"),
        (f"namespace: a\ncharts: {{{'a' * 54}: }}", "at most 53"),
        ("namespace: a\nreleases: [&a {name: a, wiat: 1}, {<<: *a, name: b}]", 'Did you mean "wait"?'),
        ("concurrency: 0\nreleases:", "from 1 to"),
        ("vars: {a-b: 1}\nreleases:", "cannot be a name"),
        ("notifications: {url: 'ftp://token@a'}\nreleases:", '"url" in "notifications" is not valid'),
        ("secrets: {name: A, backend: ShellExecutor}\nreleases:", 'Add "script"'),
        ("secrets: {name: A, backend: AWSParameterStore}\nreleases:", 'Add "parameter_name"'),
        ("secrets: [&a {name: A, backend: ShellExecutor, script: a}, {<<: *a}]\nreleases:", "duplicate secret"),
        ("secrets: {name: A, backend: ShellExecutor, script: a}\nvars: {A: 1}\nreleases:", "Rename one"),
    ],
)
def test_a_mistake_in_a_course_gives_one_error(load, errors, text, cause):
    (message,) = errors(load, text)
    assert cause in message


def test_a_key_unlike_any_other_is_a_warning(load):
    course = load("owner: me\nx-free: 1\nnamespace: a\ncharts: {a: {repository: a, repo: a, x-note: 1}}")
    assert [warning.message.partition(" is ignored")[0] for warning in course.warnings] == [
        'unknown key "owner"',
        'unknown key "repo" in release "a"',
    ]


def test_a_message_holds_no_control_characters(release, errors):
    assert '"\\u001b[2J"' in errors(release, 'wait: "\\e[2J"')[0]


@pytest.mark.parametrize("releases", ["releases: []", "releases:", "charts: {}"])
def test_an_empty_list_of_releases_is_a_warning(load, releases):
    (warning,) = load(f"namespace: a\n{releases}").warnings
    assert "nothing to deploy" in warning.message


def test_what_only_resembles_a_mistake_loads(release):
    web = release(
        "values:\nrepository: a\nrepo: a\nx-note: 1\n"
        "namespace_management: {metadata: {labels: {a.io/B_c: '', $K: $V}, annotations: {A.io/b: c d}}}",
        {"K": "team", "V": "shop"},
    )
    assert web.namespace_settings.labels == {"a.io/B_c": "", "team": "shop"}
    assert web.namespace_settings.annotations == {"A.io/b": "c d"}


def test_credentials_beside_a_repository_are_told_where_to_go(load):
    course = load("namespace: a\nrepositories: {r: {url: 'https://a', password: b}}\ncharts: {a: {repository: r}}")
    (warning,) = course.warnings
    assert "Put credentials in the address" in warning.message


def test_an_error_of_one_environment_names_it(load, errors):
    text = """
        namespace: a
        releases: [{name: a, timeout: 0}, {name: b}]
        environments: {prod: {releases: {b: {depends_on: gone}}}}
    """
    shared, own = errors(load, text, environment="prod")
    assert "prod" not in shared
    assert 'in environment "prod": release "b" depends on "gone"' in own


def test_a_chart_name_that_only_reckoner_takes_is_an_error_only_if_it_is_selected(load):
    course = load("namespace: a\nrepository: a\ncharts: {dev_secrets: , web: }")
    assert ["Helm refuses" in each.message for each in course.warnings] == [True]
    assert [len(release.unset_variables) for release in course.releases] == [1, 0]

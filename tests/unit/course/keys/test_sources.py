import pytest

from reckoner_ng.model.course import GitSource, HttpSource, LocalSource, NamedSource, OciSource

GIT = "https://git.example/charts.git"
DECLARED = f"""repositories:
  http: {{url: "https://a.example"}}
  short: https://b.example
  oci: {{url: "oci://r.example/charts/"}}
  git: {{git: "{GIT}", path: stable}}
"""


@pytest.mark.parametrize(
    ("body", "source"),
    [
        ("repository: http\nversion: '>=1.2 <2'", HttpSource("https://a.example", "web", ">=1.2 <2")),
        ("repository: short\nchart: other\nversion: 4", HttpSource("https://b.example", "other", "4")),
        ("repository: {name: http}", HttpSource("https://a.example", "web")),
        ("repository: {name: x, url: 's3://bucket/charts'}", HttpSource("s3://bucket/charts", "web")),
        ("repository: oci", OciSource("oci://r.example/charts/web")),
        ("repository: oci://r.example:5000\nversion: 1.0.0", OciSource("oci://r.example:5000/web", "1.0.0")),
        ("chart: oci://r.example/a/b", OciSource("oci://r.example/a/b")),
        ("repository: bitnami", NamedSource("bitnami", "web")),
        ("repository: {name: bitnami}", NamedSource("bitnami", "web")),
        ("repository: git\nversion: feature/x", GitSource(GIT, "stable", "web", "feature/x")),
        ("repository: {name: git, path: incubator/}", GitSource(GIT, "incubator", "web")),
        (
            "repository: {git: 'git@git.example:a/b.git', path: /}\nchart: .",
            GitSource("git@git.example:a/b.git", "", ""),
        ),
        ("repository: {git: /srv/charts.git}", GitSource("/srv/charts.git", "", "web")),
    ],
)
def test_remote_sources(release, body, source):
    assert release(body, top=DECLARED).source == source


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("repository: ./my charts", "my charts/web"),
        ("repository: a/b\nchart: web-1.0.0.tgz", "a/b/web-1.0.0.tgz"),
        ("repository: ./web-1.0.0.tgz", "web-1.0.0.tgz"),
        ("repository: {path: charts}", "charts/web"),
        ("repository: {url: 'file://charts'}", "charts/web"),
        ("chart: ./charts/other", "charts/other"),
        ("repository: present\nchart: db", "present/db"),
        ("repository: present/db", "present/db"),
        ("repository: ./present\nchart: cm\nversion: 1.0.0", "present/cm-1.0.0.tgz"),
        ("repository: present\nchart: cm\nversion: v1.0.0", "present/cm-1.0.0.tgz"),
        ("repository: present/db\nchart: misspelt", "present/db/misspelt"),
    ],
)
def test_local_sources(release, tmp_path, body, path):
    (tmp_path / "present/db").mkdir(parents=True)
    (tmp_path / "present/db/Chart.yaml").touch()
    (tmp_path / "present/cm-1.0.0.tgz").touch()
    assert release(body).source == LocalSource(tmp_path / path)


def test_with_no_repository(load):
    course = load("namespace: a\ncharts: {one: , two: , three: {chart: bitnami/redis}}")
    expected = [NamedSource("stable", "one"), NamedSource("stable", "two"), NamedSource("bitnami", "redis")]
    assert [release.source for release in course.releases] == expected
    assert ['"stable"' in warning.message for warning in course.warnings] == [True]


def test_a_repository_named_in_one_release_serves_the_others(load):
    course = load(
        "namespace: a\ncharts: {one: {repository: {name: x, url: 'https://x.example'}}, two: {repository: x}}"
    )
    assert course.releases[1].source == HttpSource("https://x.example", "two")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("chart: --debug", 'do not start it with "-"'),
        ("version: --debug", 'do not start it with "-"'),
        ("context: --debug", 'do not start it with "-"'),
        ("repository: --debug", 'do not start it with "-"'),
        ("chart: $DASH", 'do not start it with "-"'),
        ('chart: "web\\n"', "on one line"),
        ("plugin: secrets --debug", "holds a flag"),
        ("repository: http\nchart: ../web", "not a chart name"),
        ("repository: 127.0.0.1:8080", "no scheme"),
        ("repository: localhost:8080/charts", "no scheme"),
        ("chart: http://ada:secret@host/cm-1.0.0.tgz", 'the address http://host/cm-1.0.0.tgz. Set "repository"'),
        ("repository: {url: r.example/charts}", "no scheme"),
        ("repository: {url: 'https://a.example', git: ./a}", "not both"),
        ("repository: {git: --upload-pack=x}", 'do not start it with "-"'),
        ("repository: {git: 'ext::program'}", "not an https"),
        ("repository: {git: 'fd::1'}", "not an https"),
        ("repository: {git: 'helper://a.example/b'}", "not an https"),
        ("repository: {git: 'ssh://-option/b'}", "not an https"),
        ("repository: {git: 'user@-option:b'}", "not an https"),
        ("repository: git\nversion: a:b", "not a branch, tag or commit"),
        ("repository: git\nversion: ^1.2", "no version range"),
        ("repository: git\nchart: a/../../b", "not a folder of the git repository"),
        ("repository: {git: ./a, path: ../b}", "not a folder of the git repository"),
        ("repository: {git: ./a, path: ./-b}", "not a folder of the git repository"),
    ],
)
def test_nothing_becomes_an_option_or_leaves_its_repository(release, errors, body, cause):
    (message,) = errors(release, body, {"DASH": "-x"}, top=DECLARED)
    assert cause in message


@pytest.mark.parametrize(
    ("repository", "warnings"),
    [
        ("vendr", ['Did you mean "vendor"?']),
        ("VENDOR", ['Did you mean "vendor"?']),
        ("\uff56\uff45\uff4e\uff44\uff4f\uff52", ['Did you mean "vendor"?']),
        ("not an address", ["taken for a name"]),
        ("{name: vendr}", ['Did you mean "vendor"?']),
        ("charts.example/stable", ["no scheme"]),
        ("vendor", []),
        ("bitnami", []),
    ],
)
def test_a_doubtful_repository_is_a_warning(load, repository, warnings):
    course = load(f"namespace: a\nrepositories: {{vendor: 'https://a'}}\ncharts: {{a: {{repository: {repository}}}}}")
    assert all(words in found.message for words, found in zip(warnings, course.warnings, strict=True))


@pytest.mark.parametrize("used", ["stable", "./charts"], ids=["used", "unused"])
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("not an address", "neither an address nor a folder"),
        ("git@host:charts.git", "neither an address nor a folder"),
        ("$ADDRESS", "neither an address nor a folder"),
        ("https:/host/charts", "lacks the ://"),
        ("https//host", "lacks the ://"),
        ("host:8080", "no scheme"),
        ("https://", "not valid"),
        ("https://a b", "not valid"),
    ],
)
def test_a_declared_text_that_is_no_place_is_an_error(release, errors, used, entry, cause):
    top = f'repositories: {{stable: "{entry}"}}'
    (message,) = errors(release, f"repository: {used}", {"ADDRESS": "a secret"}, top=top)
    assert message.startswith("5:24: ")
    assert cause in message
    assert "secret" not in message


@pytest.mark.parametrize(
    ("entry", "warnings"),
    [
        ("bitnami", ["taken for a name"]),
        ("{url: not an address}", ["no scheme"]),
        ("{name: my repository}", []),
        ("my charts", []),
        ("./not yet made", []),
        ("$UNSET", []),
        ("{git: 'git@host:charts.git', path: stable}", []),
    ],
)
def test_an_unused_repository_that_may_be_right_does_not_stop_the_course(load, tmp_path, entry, warnings):
    (tmp_path / "my charts").mkdir()
    course = load(f"namespace: a\nrepositories: {{stable: {entry}}}\ncharts: {{a: {{repository: ./charts}}}}")
    assert all(words in found.message for words, found in zip(warnings, course.warnings, strict=True))
    assert course.unset_variables + course.releases[0].unset_variables == ()

"""Charts from real HTTP repositories and OCI registries, and the dependencies that come from them."""

import json
import shutil
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from reckoner_ng.model.course import HttpSource, LocalSource, NamedSource, OciSource
from reckoner_ng.model.errors import CancelledError
from tests.support.chart_user import ChartUser, snapshot
from tests.support.programs import helm_folder, program_folder
from tests.support.repositories import http_repository, oci_registry, package, write_chart, write_files

LOGIN = ("ada", "s3cr3t/p@ss")
IN_URL = "://ada:s3cr3t%2Fp%40ss@"
AS_FLAGS = ("--username", "ada", f"--password={LOGIN[1]}")


@pytest.fixture
def user(tmp_path, helm_major):
    return ChartUser(tmp_path, helm_major)


@pytest.fixture(scope="module")
def charts(tmp_path_factory):
    versions = [("web", "1.0.0"), ("web", "1.1.0"), ("web", "2.0.0-rc.1"), ("db", "3.0.0")]
    return [write_chart(tmp_path_factory.mktemp("source") / name, version) for name, version in versions]


@pytest.fixture(scope="module")
def published(tmp_path_factory, charts):
    with http_repository(tmp_path_factory.mktemp("published")) as site:
        site.publish(helm_folder(3) / "helm", *charts)
    return site.folder


@pytest.fixture
def site(tmp_path, published):
    with http_repository(shutil.copytree(published, tmp_path / "site")) as site:
        yield site


@pytest.fixture
def private_site(published):
    with http_repository(published, LOGIN) as site:
        yield site


@pytest.fixture(scope="module")
def registry(tmp_path_factory, charts):
    with oci_registry(tmp_path_factory.mktemp("registry")) as registry:
        registry.publish(helm_folder(3) / "helm", *charts[:2])
        yield registry


@pytest.fixture(scope="module")
def private_registry(tmp_path_factory, charts):
    with oci_registry(tmp_path_factory.mktemp("registry"), LOGIN) as registry:
        registry.publish(helm_folder(3) / "helm", charts[0])
        yield registry


def assert_password_is_hidden(user):
    assert "s3cr3t" not in str([user.helm_commands, user.progress, snapshot(user.cache)])


def test_each_index_and_chart_is_downloaded_once_and_a_failure_stays_with_its_release(user, site):
    web, db = HttpSource(site.url, "web", "1.0.0"), HttpSource(f"{site.url}/", "db")
    first, second, third, missing = user.fetch_all(web, web, db, HttpSource(site.url, "web", "9.9.9"))
    assert sorted(site.requests) == ["/db-3.0.0.tgz", "/index.yaml", "/web-1.0.0.tgz"]
    assert first == second
    assert (third.name, third.version, user.says(first)) == ("db", "3.0.0", ["web 1.0.0"])
    assert f"course.yml:4:3: chart web 9.9.9 from {site.url}: " in str(missing)
    assert str(missing).endswith("Check `repository`, `chart` and `version`.")
    assert snapshot(user.home) == {}
    assert stat.S_IMODE((user.cache / "charts").stat().st_mode) == 0o700


def test_a_cached_exact_version_needs_no_helm(user, site, registry):
    sources = HttpSource(site.url, "web", "1.0.0"), OciSource(f"{registry.url}/web", "1.0.0")
    first = user.fetch_all(*sources, helm_args=("--plain-http", "--atomic"))
    assert user.fetch_all(*sources, helm_args=("--plain-http", "--atomic")) == first
    assert user.helm_commands == []
    assert first[0].digest == first[1].digest


@pytest.mark.either_helm
def test_a_version_that_is_published_again_is_fetched_again_unless_its_source_is_away(user, tmp_path):
    with (
        http_repository(tmp_path / "site") as site,
        http_repository(site.folder, LOGIN) as private,
        oci_registry(tmp_path) as registry,
    ):
        sources = [HttpSource(each, "web", "1.0.0") for each in (site.url, private.url.replace("://", IN_URL))]
        sources.append(OciSource(f"{registry.url}/web", "1.0.0"))
        for says in ("first", "second"):
            chart = write_chart(tmp_path / "web", says=says)
            site.publish(user.program, chart)
            registry.publish(helm_folder(3) / "helm", chart)
            fetched = user.fetch_all(*sources, helm_args=("--plain-http",))
            assert [user.says(each) for each in fetched] == [[says]] * 3
    assert user.fetch_all(*sources, helm_args=("--plain-http",)) == fetched
    assert user.progress.count("Using web 1.0.0 from the cache, since its source cannot be asked") == 3


def test_a_range_is_resolved_each_run_unless_updates_are_off(user, site):
    source = HttpSource(site.url, "web", "^1.0")
    old = user.fetch(source)
    assert (old.version, user.fetch(source)) == ("1.1.0", old)
    assert site.requests == ["/index.yaml", "/web-1.1.0.tgz", "/index.yaml"]
    site.publish(user.program, write_chart(user.folder / "web", "1.2.0"))
    assert (user.fetch(source, update_repos=False), user.helm_commands) == (old, [])
    assert user.fetch(source).version == "1.2.0"
    assert user.says(old) == ["web 1.1.0"]


def test_helm_args_that_choose_a_chart_are_not_answered_from_the_cache(user, site):
    source = HttpSource(site.url, "web")
    assert user.fetch(source).version == "1.1.0"
    assert user.fetch(source, "--devel").version == "2.0.0-rc.1"
    assert "that the chart is signed" in user.failure(source, "--verify")


def test_a_password_comes_from_the_url_or_helm_args_and_is_never_shown(user, private_site):
    assert "helm repo add" in user.failure(HttpSource(private_site.url, "web"))
    wrong = user.failure(HttpSource(private_site.url.replace("://", "://ada:s3cr3t@"), "web"))
    assert "401" in wrong
    assert "Check the user name, the password" in wrong
    assert "s3cr3t" not in wrong
    assert user.fetch(HttpSource(private_site.url.replace("://", IN_URL), "web")).name == "web"
    assert_password_is_hidden(user)
    assert user.fetch(HttpSource(private_site.url, "db"), *AS_FLAGS).name == "db"
    assert_password_is_hidden(user)


def test_the_repositories_of_the_users_helm_are_used_and_left_alone(user, private_site):
    user.helm("repo", "add", "ours", private_site.url, *AS_FLAGS)
    before = snapshot(user.home)
    named, by_url = user.fetch_all(NamedSource("ours", "web", "1.0.0"), HttpSource(private_site.url, "db"))
    assert (named.version, by_url.version) == ("1.0.0", "3.0.0")
    assert (user.fetch(NamedSource("ours", "web", "1.0.0")), user.helm_commands) == (named, [])
    assert "run: helm repo add stable https://" in user.failure(NamedSource("stable", "web"))
    assert snapshot(user.home) == before


def test_a_repository_that_is_broken_or_away_is_explained(user):
    with http_repository(user.folder / "empty") as site:
        assert "Check the repository's URL" in user.failure(HttpSource(site.url, "web"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # It refuses connections, and no other test's server can take the port.
        away = HttpSource(f"http://127.0.0.1:{unused.getsockname()[1]}", "web")
        assert "Check the address and the network" in user.failure(away)


def test_a_short_outage_is_waited_out(user, site):
    site.outages = 1
    assert user.fetch(HttpSource(site.url, "db")).version == "3.0.0"
    assert site.requests == ["/index.yaml", "/index.yaml", "/db-3.0.0.tgz"]


def test_a_registry_resolves_ranges_and_explains_failures(user, registry):
    assert user.says(user.fetch(OciSource(f"{registry.url}/web", "1.x"), "--plain-http")) == ["web 1.1.0"]
    assert "not found" in user.failure(OciSource(f"{registry.url}/web", "9.9.9"), "--plain-http")


def test_a_tag_in_the_address_works_with_a_helm_that_knows_none(user, registry):
    web = f"{registry.url}/web"
    assert user.fetch(OciSource(f"{web}:1.1.0"), "--plain-http").version == "1.1.0"
    assert "Remove one" in user.failure(OciSource(f"{web}:1.0.0", "1.1.0"), "--plain-http")
    user.env["PATH"] = f"{program_folder('kubernetes-helm', '3.14.4')}:{user.env['PATH']}"
    assert user.fetch(OciSource(f"{web}:1.0.0"), "--plain-http").version == "1.0.0"
    assert "needs Helm 3.17" in user.failure(OciSource(f"{web}@sha256:{'a' * 64}"), "--plain-http")


def test_a_registry_login_comes_from_the_url_helm_args_or_the_users_helm(user, private_registry):
    source = OciSource(f"{private_registry.url}/web")
    assert "helm registry login" in user.failure(source, "--plain-http")
    assert user.fetch(OciSource(source.reference.replace("://", IN_URL)), "--plain-http").version == "1.0.0"
    assert_password_is_hidden(user)
    assert user.fetch(source, "--plain-http", *AS_FLAGS).version == "1.0.0"
    assert_password_is_hidden(user)
    user.helm("registry", "login", private_registry.host, "--plain-http", *AS_FLAGS)
    before = snapshot(user.home)
    assert user.fetch(source, "--plain-http").version == "1.0.0"
    assert snapshot(user.home) == before


def test_parallel_runs_share_a_cache_and_a_damaged_entry_is_replaced(user, site):
    source = HttpSource(site.url, "web", "1.0.0")
    with ThreadPoolExecutor() as pool:
        (chart,) = set(pool.map(user.fetch, [source] * 4))
    assert list((user.cache / "charts/scratch").iterdir()) == []
    chart.path.write_bytes(b"")
    assert user.says(user.fetch(source)) == ["web 1.0.0"]


def test_cancellation_ends_the_fetch(user, site):
    user.cancellation.request(signal.SIGINT)
    with pytest.raises(CancelledError):
        user.fetch_all(HttpSource(site.url, "web"))
    assert site.requests == []


def test_dependencies_of_every_kind_are_built_in_a_copy(user, site, private_site, registry):
    user.helm("repo", "add", "ours", private_site.url, *AS_FLAGS)
    dependencies = [
        {"name": "web", "version": "1.0.0", "repository": site.url, "alias": "old"},
        {"name": "web", "version": "1.1.0", "repository": registry.url, "alias": "new"},
        {"name": "db", "version": "3.0.0", "repository": "@ours"},
    ]
    folder = write_chart(user.folder / "shop", dependencies=dependencies, files={".helmignore": "*.tgz"})
    before = snapshot(folder)
    chart = user.fetch(LocalSource(folder), "--plain-http")
    assert user.says(chart) == ["db 3.0.0", "new 1.1.0", "old 1.0.0", "shop 1.0.0"]
    assert (user.fetch(LocalSource(folder), "--plain-http"), user.helm_commands) == (chart, [])
    assert snapshot(folder) == before


def test_a_packed_dependency_is_used_until_chart_yaml_or_the_lock_asks_for_another(user, site):
    def depending_on(version):
        return LocalSource(write_chart(folder, dependencies=[{**web, "version": version}]))

    folder, web = user.folder / "shop", {"name": "web", "repository": site.url}
    package(user.program, write_chart(user.folder / "web", "1.0.5"), folder / "charts")
    assert user.fetch(depending_on("1.x")).path == folder
    assert (user.fetch(depending_on("1.x")).path, user.helm_commands, site.requests) == (folder, [], [])
    assert user.says(user.fetch(depending_on("~1.1"))) == ["shop 1.0.0", "web 1.1.0"]
    write_files(folder, {"Chart.lock": json.dumps({"dependencies": [{**web, "version": "1.0.0"}]})})
    assert user.says(user.fetch(depending_on("1.x"))) == ["shop 1.0.0", "web 1.0.0"]
    assert user.says(user.fetch(depending_on("1.1.0"))) == ["shop 1.0.0", "web 1.1.0"]
    assert "Correct the version" in user.failure(depending_on("one"))


def test_a_releases_password_is_not_sent_to_the_hosts_of_its_dependencies(user, private_site):
    db = {"name": "db", "version": "3.0.0", "repository": private_site.url}
    message = user.failure(LocalSource(write_chart(user.folder / "shop", dependencies=[db])), *AS_FLAGS)
    assert 'dependency "db": ' in message
    assert "401" in message


def test_an_edit_to_a_nested_file_dependency_is_noticed(user):
    def linked(name):
        return [{"name": name, "version": "1.0.0", "repository": f"file://../{name}"}]

    write_chart(user.folder / "base", says="first")
    write_chart(user.folder / "api", dependencies=linked("base"))
    source = LocalSource(write_chart(user.folder / "shop", dependencies=linked("api")))
    user.helm("dependency", "build", source.path)
    first = user.fetch(source)
    write_chart(user.folder / "base", says="second")
    second = user.fetch(source)
    assert user.says(first) == ["api 1.0.0", "first", "shop 1.0.0"]
    assert user.says(second) == ["api 1.0.0", "second", "shop 1.0.0"]
    assert first.digest != second.digest
    write_chart(user.folder / "base", dependencies=linked("shop"))
    assert "depends on itself" in user.failure(source)

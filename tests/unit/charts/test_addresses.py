import pytest

from reckoner_ng.charts.options import PullOptions
from reckoner_ng.charts.repositories import Repositories
from reckoner_ng.charts.urls import Address, without_credentials


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ada:p%40ss@host/a", ("https://host/a", "ada", "p@ss")),
        ("https://ada@mail:p@ss@host/a@b", ("https://host/a@b", "ada@mail", "p@ss")),
        ("https://ada:p/s#s@host/a", ("https://host/a", "ada", "p/s#s")),
        ("https://token@host", ("https://host", "token", "")),
        ("oci://host:5000/web@sha256:ab", ("oci://host:5000/web@sha256:ab", "", "")),
        ("oci://[::1]:5000/web:1@sha256:ab", ("oci://[::1]:5000/web:1@sha256:ab", "", "")),
        ("git@host:team/charts.git", ("git@host:team/charts.git", "", "")),
    ],
)
def test_credentials_in_a_url(url, expected):
    assert Address.parse(url) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://host/a//", "https://host/a"),
        ("https://host/a?sig=b/", "https://host/a?sig=b/"),
        ("https://host/a/?sig=b//", "https://host/a?sig=b//"),
    ],
)
def test_only_the_path_loses_its_final_slash(tmp_path, url, expected):
    assert Repositories({"HOME": str(tmp_path)}).at(url, PullOptions.parse([])) == {"url": expected}


def test_credentials_in_an_error():
    text = 'Get "https://token@host/a.tgz?signature=1": hunter2 is wrong'
    assert without_credentials(text, "hunter2", "") == 'Get "https://host/a.tgz": *** is wrong'


def test_only_the_helm_args_for_fetching_are_passed_and_never_the_password():
    options = PullOptions.parse(["--set", "a=b", "--ca-file", "a b", "--devel=false", "--verify", "--password", "--x"])
    assert (options.flags(), options.password) == (["--verify", "--ca-file=a b"], "--x")

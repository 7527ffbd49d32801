import pytest

from reckoner_ng.cli.main import run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Say what to import"),
        ("--all", "Say where with --output-dir"),
        ("--all --output-dir out --dry-run", "neither --only nor --dry-run"),
        ("--all --output-dir out --repository=", "--repository is empty"),
        ("--all --output-dir out -A -n shop", "-A looks in every namespace"),
        ("--all --output-dir out --namespace=", "--namespace is empty"),
        ("--all --output-dir out -n a/b", '"a/b" is not a valid namespace name'),
        ("--release-name web", "Say it with --repository"),
        ("--release-name web --repository team --output-dir out", "go with --all"),
        ("--release-name web --repository team -n a,b", "takes one namespace"),
    ],
)
def test_flags_that_do_not_fit_are_refused_before_anything_is_read(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    assert run(["import", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []

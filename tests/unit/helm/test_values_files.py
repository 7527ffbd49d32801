import pytest

from reckoner_ng.helm.values_files import check_values_files


def test_all_unreadable_files_are_reported_at_once(release, errors, tmp_path):
    for name, text in {"broken": "a: 1\nb: [", "list": "- a", "empty": "", "fine": "a: 1\na: 2"}.items():
        (tmp_path / name).write_text(text)
    web = release("files: [missing, broken, list, empty, fine, ., 'https://values.example/v.yml']")
    missing, broken, listed, folder = errors(check_values_files, [web])
    assert missing.startswith(f"3:13: cannot read the values file {tmp_path}/missing: No such file")
    assert f"{tmp_path}/broken:" in broken
    assert "not a map" in listed
    assert "Is a directory" in folder


def test_a_plugin_may_read_what_we_cannot(release, errors, tmp_path):
    (tmp_path / "encrypted").write_bytes(b"\xff\x00[")
    assert check_values_files([release("plugin: secrets\nfiles: encrypted")]) == ()
    assert "No such file" in errors(check_values_files, [release("plugin: secrets\nfiles: missing")])[0]


@pytest.mark.parametrize(("v1", "winner"), [(True, '"values" wins'), (False, "The file wins")])
def test_a_disagreement_names_key_and_winner_but_no_value(release, tmp_path, v1, winner):
    (tmp_path / "a").write_text("db: {password: first, port: 1, flag: 1, replaced: x}")
    (tmp_path / "b").write_text("db: {replaced: z}")
    body = "files: [a, b]\nvalues: {db: {password: second, port: 1.0, flag: true, replaced: z}}"
    (warning,) = check_values_files([release(body, v1=v1)])
    assert f'sets "db.password", "db.flag" differently in "values" and in a. {winner}.' in warning.message
    assert "first" not in warning.message
    assert "second" not in warning.message
    assert check_values_files([release(body, v1=v1, top="values_precedence: files")]) == ()

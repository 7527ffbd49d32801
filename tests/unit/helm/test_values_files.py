import os
import signal
import threading
from pathlib import Path

import pytest

from reckoner_ng.helm.values import handed_over, read_files
from reckoner_ng.helm.values_files import check_values_files
from reckoner_ng.model.cancellation import Cancellation
from reckoner_ng.model.errors import CancelledError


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


def given_to_helm(values, **options):
    with handed_over(values, **options) as handover:
        return [Path(path).read_bytes() for path in handover.args[1::2]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_helm_gets_utf_8_and_a_plugin_and_the_fingerprint_get_the_bytes(release, tmp_path, encoding):
    saved = "a: é\n".encode(encoding)
    (tmp_path / "v").write_bytes(saved)
    web = release("files: v")
    assert check_values_files([web]) == ()
    assert given_to_helm(web.values) == ["a: é\n".encode()]
    assert given_to_helm(web.values, through_plugin=True) == read_files(web.values) == [saved]


def test_a_named_pipe_is_read_once_a_run(release, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    web = release("files: [pipe, link]\ntimeout: 20s")
    for content in (b"run: 1", b"run: 2"):
        threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content], daemon=True).start()
        assert check_values_files([web, web]) == ()
        assert given_to_helm(web.values) == given_to_helm(web.values) == read_files(web.values) == [content] * 2


def test_an_inherited_pipe_is_checked(release, errors):
    reader, writer = os.pipe()
    os.write(writer, b"- a list")
    os.close(writer)
    with open(reader):
        for _ in range(2):
            assert "not a map" in errors(check_values_files, [release(f"files: /dev/fd/{reader}")])[0]


def test_a_pipe_with_no_writer_ends_at_the_timeout_or_a_signal(release, errors, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (message,) = errors(check_values_files, [release("files: pipe\ntimeout: 0.1")])
    assert "no writer finished it within 0.1s. Start its writer" in message
    cancellation = Cancellation()
    cancellation.request(signal.SIGTERM)
    with pytest.raises(CancelledError):
        check_values_files([release("files: pipe")], cancellation)

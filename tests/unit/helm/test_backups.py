from reckoner_ng.helm.records import outdated_backups


def backups(name, count, keys=None):
    annotations = {} if keys is None else {"reckoner-ng/replaced-keys": keys}
    names = (f"reckoner-ng.backup.{name.format(at)}.{at:08x}" for at in range(count))
    return [{"metadata": {"name": each, "annotations": annotations}} for each in names]


def test_neither_records_nor_a_value_that_changes_each_time_push_out_a_password():
    password, earlier_format = backups("auth", 1, "password"), backups("other", 1)
    hashes, records = backups("auth", 33, "htpasswd"), backups("db.v{}", 32)
    assert outdated_backups([*password, *earlier_format, *hashes, *records]) == [*hashes[1:3], *records[:2]]

"""These rules tell a run that someone else has taken its release."""

from reckoner_ng.model.records import RecordHead
from reckoner_ng.model.report import Code
from reckoner_ng.remediation.findings import Finding

_ADVICE = "Find out who else deploys this release. If your version should win, run the same command again."


def lost_lease() -> Finding:
    message = "This run could not renew its Lease, and another run has taken it. This run stopped changing the release."
    return Finding(Code.OVERTAKEN, message, advice=_ADVICE)


def find_overtaking(ours: RecordHead, now: RecordHead | None) -> Finding | None:
    """Compare the revision that a run relies on with the release's last record."""
    if now is None:
        what = "Someone else has uninstalled the release"
    elif not ours.is_same_record(now):
        how = "installed the release afresh" if now.revision <= ours.revision else "deployed a later one"
        what = f"Someone else has {how}: revision {now.revision} is {now.status}"
    elif now.status != ours.status:
        what = f'Someone else has changed its status to "{now.status}"'
    else:
        return None
    return Finding(Code.OVERTAKEN, f"Revision {ours.revision} is no longer the current one. {what}.", advice=_ADVICE)

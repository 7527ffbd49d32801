"""Running a chart's tests."""

from reckoner_ng.executor import removal
from reckoner_ng.executor.helm_failures import failed_hook_evidence
from reckoner_ng.executor.locking import hold_lease
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import Json, ObjectRef, other_owner
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Code, Diagnosis
from reckoner_ng.remediation.messages import codes_in


def run_tests(work: Work, content: Content) -> None:
    if not content.hooks_for("test"):
        work.warn("`test` is true, but the chart has no tests.")
        return
    while True:
        hold_lease(work)
        _clear_old_tests(work, content)
        limits = work.limits()
        work.say(Topic.STEP, "running the chart's tests")
        try:
            work.commands.test(limits)
        except HelmError as error:
            if work.lost_lease or Code.TRANSIENT in codes_in(str(error)):
                work.back_off(str(error))
                continue
            work.slot.expect_failure()
            raise ReleaseError(
                Diagnosis(
                    code=Code.TEST_FAILED,
                    message=f"The chart's tests failed: {error}",
                    fix="Correct the cause, and run the same command again: the tests run afresh.",
                    evidence=failed_hook_evidence(work, work.storage.read(work.id, content.revision)),
                )
            ) from None
        return


def _clear_old_tests(work: Work, content: Content) -> None:
    """Otherwise Helm 3 fails on an old test's objects, and Helm 4 takes their result for the new one's."""
    in_manifest = {each.ref for each in content.objects}
    old: dict[ObjectRef, Json] = {}
    for ref in (hook.document.ref for hook in content.hooks_for("test") if hook.document.ref not in in_manifest):
        live = work.cluster.get(ref, metadata_only=True)
        if live and (owner := other_owner(live, work.id)):
            message = f"The test object {ref} has the name of an object of the release {owner}."
            raise ReleaseError(
                Diagnosis(
                    code=Code.OWNED_BY_ANOTHER_RELEASE, message=message, fix="Rename one of them.", object=str(ref)
                )
            )
        old |= {ref: live} if live else {}
    removal.delete(work, old)

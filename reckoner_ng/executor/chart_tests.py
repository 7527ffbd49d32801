"""Running a chart's tests."""

from reckoner_ng.executor import removal
from reckoner_ng.executor.helm_failures import failed_hook_evidence
from reckoner_ng.executor.locking import hold_lease
from reckoner_ng.executor.work import ReleaseError, Work
from reckoner_ng.helm.commands import HelmError
from reckoner_ng.model.events import Topic
from reckoner_ng.model.objects import DATA_HOLDERS, Json, ObjectRef, other_owner
from reckoner_ng.model.records import Content
from reckoner_ng.model.report import Code, Diagnosis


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
            if work.back_off_if_transient(error):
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
    for hook in content.hooks_for("test"):
        ref = hook.document.ref
        live = None if ref in in_manifest else work.cluster.get(ref, metadata_only=True)
        if live is None:
            continue
        if owner := other_owner(live, work.id):
            raise _refusal(Code.OWNED_BY_ANOTHER_RELEASE, ref, f"has the name of an object of the release {owner}")
        if ref.kind in DATA_HOLDERS and len(hook.events) > 1 and not work.release.allow_data_loss:
            raise _refusal(
                Code.LEFTOVER_HOOK, ref, "is also a hook of the release, and holds data that a test would delete"
            )
        old[ref] = live
    removal.delete(work, old)


def _refusal(code: Code, ref: ObjectRef, cause: str) -> ReleaseError:
    message, fix = f"The test object {ref} {cause}.", "Give the test an object of its own."
    return ReleaseError(Diagnosis(code=code, message=message, fix=fix, object=str(ref)))

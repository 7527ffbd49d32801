from reckoner_ng.remediation.merging.losses import find_loss
from reckoner_ng.remediation.merging.update import Update
from tests.support.merges import MAIN, dry_run_of, managed, patched, with_container, with_env
from tests.support.objects import changed, deployment, secret, widget
from tests.unit.builders import table

SIZE = ("spec", "size")


def sized(size):
    return widget("example.com", "w", size=size)


def stored_secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": data}


def with_account(**names):
    return changed(deployment("web"), {"spec": {"template": {"spec": names}}})


def loss_of(before, after, live, result, **rules):
    return find_loss(Update(before, after, live), result, dry_run_of(result, **rules), is_written=True)


@table(
    "before, after, live, result, right",
    {
        "a variable that was there twice is gone": (
            with_env("A1", "B1", "A2"),
            with_env("A2", "B2"),
            with_env("A1", "B1", "A2"),
            with_env("B2"),
            with_env("A2", "B2"),
        ),
        "someone else's variable stays": (
            with_env("A1", "A2"),
            with_env("A2"),
            with_env("A1", "A2", "C1"),
            with_env("C1"),
            with_env("C1", "A2"),
        ),
        "namesakes have lost their places": (
            with_env("A1", "B1", "A2"),
            with_env("A1", "B2", "A2"),
            with_env("A1", "B1", "A2"),
            with_env("A1", "A2", "B2"),
            with_env("A1", "B2", "A2"),
        ),
        "a key that was dropped from stringData stays": (
            secret("s", a="1", b="2"),
            secret("s", a="1"),
            stored_secret(a="MQ==", b="Mg==", theirs="Mw=="),
            stored_secret(a="MQ==", b="Mg==", theirs="Mw=="),
            stored_secret(a="MQ==", theirs="Mw=="),
        ),
        "a dropped service account lives on under its other name": (
            with_account(serviceAccountName="x"),
            with_account(),
            with_account(serviceAccountName="x", serviceAccount="x"),
            with_account(serviceAccountName="x", serviceAccount="x"),
            with_account(),
        ),
    },
)
def test_losses_are_put_right(before, after, live, result, right):
    assert patched(result, loss_of(before, after, live, result).patch) == right


@table(
    "manifest, result",
    {
        "a default": (with_container(), with_container(imagePullPolicy="Always")),
        "a sidecar": (with_container(), with_container({"name": "agent", "image": "agent:1"})),
        "a false that the server leaves out": (with_container(tty=False), with_container()),
        "an empty value that is filled in": (with_container(workingDir=""), with_container(workingDir="/x")),
        "a quantity in other words": (
            with_container(resources={"limits": {"cpu": 0.5}}),
            managed(with_container(resources={"limits": {"cpu": "500m"}}), "helm", (*MAIN, "resources")),
        ),
        "an autoscaler": (deployment("web"), managed(deployment("web", replicas=5), "hpa", ("spec", "replicas"))),
        "an operator's change to its resource": (sized(1), managed(sized(5), "operator", SIZE)),
        "an annotation that a controller has consumed": (
            changed(sized(1), {"metadata": {"annotations": {"restart": "now", "a": "b"}}}),
            changed(sized(1), {"metadata": {"annotations": {"a": "b"}}}),
        ),
    },
)
def test_these_are_no_loss_and_need_no_dry_run(manifest, result):
    assert find_loss(Update(manifest, manifest, result), result, None, is_written=True) is None


def test_what_admission_would_change_again_is_no_loss():
    mirrored = with_container(image="mirror/app:1")
    assert loss_of(with_container(), with_container(), mirrored, mirrored, admits=lambda body: mirrored) is None


def test_an_edit_by_kubectl_of_a_custom_resource_is_undone():
    edited = managed(sized(5), "kubectl-edit", SIZE)
    assert loss_of(sized(1), sized(1), edited, edited).names == ["spec.size"]


def test_an_edit_by_one_of_the_charts_hooks_stays():
    assert loss_of(sized(1), sized(1), sized(1), managed(sized(5), "kubectl-patch", SIZE)) is None


def test_a_loss_that_cannot_be_put_right_says_why():
    loss = loss_of(with_env("A1", "A2"), with_env("A2"), with_env("A1", "A2"), with_env(), refuses=bool)
    assert (loss.refusal, loss.is_hand_edit) == ("it is invalid", False)


def test_a_dropped_field_that_cannot_be_unset_may_stay():
    assert loss_of(sized(1), widget("example.com", "w"), sized(1), sized(1), refuses=bool) is None


def labelled(size, **labels):
    return changed(sized(size), {"metadata": {"labels": labels}})


@table(
    "after, live, labels",
    {
        "a new value": (labelled(1, version="2"), labelled(1, version="1"), {"version": "2"}),
        "nothing": (labelled(1, version="1"), labelled(1, version="1"), None),
        "a field too": (labelled(2, version="2"), labelled(1, version="1"), None),
        "a field that has drifted": (labelled(1, version="2"), labelled(5, version="1"), None),
        "a label goes": (labelled(1, other="2"), labelled(1, version="1"), None),
    },
)
def test_an_update_that_only_sets_labels(after, live, labels):
    assert Update(labelled(1, version="1"), after, live).new_labels == labels

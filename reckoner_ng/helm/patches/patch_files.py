"""This module reads a release's patches, from the course and from their files."""

import hashlib
import json

from reckoner_ng.helm_yaml import YamlError, streams
from reckoner_ng.model.course import Patch, Release
from reckoner_ng.model.errors import ReckonerError
from reckoner_ng.model.patches import TargetedPatch, with_targets


def read_patches(release: Release) -> list[TargetedPatch]:
    return [each for patch in release.patches for each in read_patch(patch)]


def read_patch(patch: Patch) -> list[TargetedPatch]:
    place = f"{patch.location}: {patch.path}" if patch.path else str(patch.location)
    try:
        documents = [part.data for part in streams.read_file(patch.path)] if patch.path else patch.documents
        return with_targets(patch, documents)
    except OSError as error:
        raise ReckonerError(f'{place}: cannot read it: {error.strerror}. Correct "path".') from None
    except YamlError as error:
        raise ReckonerError(f"{place}{f':{error.line}' if error.line else ''}: {error.reason}") from None
    except ReckonerError as error:
        raise ReckonerError(f"{place}: {error}") from None


def patch_digests(release: Release) -> list[str]:
    """They cover what the patches say, and not where or how they are written. Without patches there are none."""
    texts = (json.dumps([each.target, each.body], sort_keys=True) for each in read_patches(release))
    return [hashlib.sha256(text.encode()).hexdigest() for text in texts]

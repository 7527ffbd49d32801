"""A release's diagnoses, repairs and warnings, as every text view shows them."""

from reckoner_ng.model.report import Diagnosis, ReleaseReport
from reckoner_ng.model.wording import listing
from reckoner_ng.output.lines import Line, paragraph


def diagnosis_lines(diagnosis: Diagnosis, indent: int, width: int | None, *, with_fix: bool = True) -> list[Line]:
    lines = paragraph(diagnosis.message, indent, width)
    for line in diagnosis.evidence:
        lines += paragraph(line, indent + 2, width, "dim")
    if diagnosis.force:
        lines += paragraph(diagnosis.force, indent, width, label="force  ")
        lines += paragraph(
            "the same" if diagnosis.purge == diagnosis.force else diagnosis.purge, indent, width, label="purge  "
        )
    if diagnosis.fix and with_fix:
        is_command = diagnosis.fix.startswith("Run: ")  # not folded, so that it can be copied
        lines += paragraph(diagnosis.fix, indent, None if is_command else width, "cyan")
    return lines


def failure_lines(release: ReleaseReport, indent: int, width: int | None, *, with_codes: bool = False) -> list[Line]:
    faults = [each for each in release.diagnoses if not each.resolved]
    lines: list[Line] = []
    for index, diagnosis in enumerate(faults):
        if with_codes:
            lines.append([(" " * indent + f"✗ {diagnosis.code}", "red")])
        is_last_with_this_fix = all(later.fix != diagnosis.fix for later in faults[index + 1 :])
        lines += diagnosis_lines(diagnosis, indent + 2 * with_codes, width, with_fix=is_last_with_this_fix)
    return lines


def repair_lines(release: ReleaseReport, indent: int, width: int | None, verb: str) -> list[Line]:
    lines: list[Line] = []
    for repair in release.repairs:
        backups = f". Backup: {listing(repair.backups, 3)}" if repair.backups else ""
        lines += paragraph(f"{verb} {repair.code}: {repair.message}{backups}", indent, width, "cyan")
    return lines


def warning_lines(release: ReleaseReport, indent: int, width: int | None) -> list[Line]:
    return [line for warning in release.warnings for line in paragraph(f"warning: {warning}", indent, width, "yellow")]


def all_lines(release: ReleaseReport) -> list[Line]:
    """For a report file."""
    lines = [*failure_lines(release, 0, None, with_codes=True), *repair_lines(release, 0, None, "repaired")]
    return [*lines, *warning_lines(release, 0, None), *kept_lines(release, 0, None)]


def kept_lines(release: ReleaseReport, indent: int, width: int | None) -> list[Line]:
    return paragraph(", ".join(release.kept), indent, width, label="kept  ") if release.kept else []

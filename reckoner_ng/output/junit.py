"""A report as JUnit XML: one test case for each release."""

from xml.etree import ElementTree

from reckoner_ng.model.printable import printable
from reckoner_ng.model.report import Report
from reckoner_ng.output import details, forecasts, phrases
from reckoner_ng.output.lines import plain


def as_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=printable(f"reckoner-ng {report.command} {report.course}"))
    for error in report.errors:
        case = ElementTree.SubElement(suite, "testcase", classname="reckoner-ng", name=report.command)
        ElementTree.SubElement(case, "error", message=printable(error.partition("\n")[0])).text = printable(error)
    for release in report.releases:
        took = release.timing.finished - release.timing.started if release.timing else 0
        group = printable("/".join(filter(None, (release.context, release.namespace))))
        case = ElementTree.SubElement(
            suite, "testcase", classname=group, name=printable(release.name), time=f"{took:.3f}"
        )
        lines = forecasts.plan_details(release, 0, None) if report.dry_run else details.all_lines(release)
        text = "\n".join(map(plain, lines))
        if fault := next((each for each in release.diagnoses if not each.resolved), None):
            ElementTree.SubElement(case, "failure", type=fault.code.value, message=printable(fault.message)).text = text
        elif not release.ok:
            tag = "failure" if report.command == "status" else "skipped"
            ElementTree.SubElement(case, tag, message=printable(release.reason or phrases.verdict(release)))
        elif text:
            ElementTree.SubElement(case, "system-out").text = text
    counts = {name: len(suite.findall(path)) for name, path in _COUNTED.items()}
    for element in (root, suite):
        element.attrib |= {**{name: str(number) for name, number in counts.items()}, "time": f"{report.seconds:.3f}"}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


_COUNTED = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}

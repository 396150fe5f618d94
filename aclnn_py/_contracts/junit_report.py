"""The report as JUnit XML, with one test for each operator."""

from xml.etree import ElementTree

from aclnn_py._contracts.report import Report
from aclnn_py._contracts.summary import failures_text, printable

VERSION = 1


def junit_text(report: Report) -> str:
    suite = ElementTree.Element("testsuite", name="aclnn check", time=f"{report.seconds:.3f}")
    properties = ElementTree.SubElement(suite, "properties")
    facts = {
        "version": VERSION,
        "library": report.library,
        "chip": report.chip,
        "seed": report.seed,
    }
    for name, value in (facts | report.settings).items():
        ElementTree.SubElement(properties, "property", name=name, value=printable(str(value)))
    for result in report.results:
        names = {"classname": f"aclnn.{report.soc}", "name": result.name}
        test = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
        if failures := result.defects():
            contracts = ", ".join(dict.fromkeys(f.violation.contract for f in failures))
            ElementTree.SubElement(test, "failure", message=contracts).text = failures_text(
                failures
            )
        elif result.state != "checked":
            tag = "error" if result.state == "error" else "skipped"
            ElementTree.SubElement(test, tag, message=printable(result.reason))
    suite.set("tests", str(len(report.results)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, "utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]

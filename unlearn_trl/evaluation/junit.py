"""`tests.xml`: the user's own tests as JUnit, which CI systems show."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from ..data.records import Json

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def junit(name: str, rows: Sequence[Json]) -> str:
    """Return one variant's rows as a test suite, with a case for each `id`."""
    counts = {"tests": str(len(rows)), "failures": str(sum(not row["correct"] for row in rows)), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for row in rows:
        case = ElementTree.SubElement(suite, "testcase", name=_legal(row["id"]), classname=name)
        lines = [f"{turn['role']}: {turn['content']}" for turn in row.get("earlier", [])]
        lines += [f"user: {row['question']}", f"assistant: {row['reply']}"]
        lines += [f"The check withheld: {row['withheld']}"] if "withheld" in row else []
        failure = {} if row["correct"] else {"message": _legal(" ".join(row["problems"]))}
        ElementTree.SubElement(case, "failure" if failure else "system-out", failure).text = _legal("\n".join(lines))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"

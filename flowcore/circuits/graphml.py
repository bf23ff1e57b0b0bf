"""GraphML, the format that Cytoscape and Gephi open."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

Attributes = Mapping[str, Any]

_TYPES = {int: "int", float: "double", str: "string"}
_STRUCTURE = ("index", "upstream", "downstream")
# Cytoscape and Gephi keep these column names for an edge's ends.
_RENAMED = {"source": "source_token", "destination": "destination_token"}
# XML 1.0 cannot hold these even when escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def graphml(about: Attributes, nodes: Sequence[Attributes], edges: Sequence[Attributes]) -> str:
    """Every record has an `index`, and edges name theirs as `upstream` and `downstream`."""
    document = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    graph = ElementTree.Element("graph", edgedefault="directed")
    declared: set[str] = set()

    def describe(element: ElementTree.Element, record: Attributes) -> None:
        for field, value in record.items():
            if value is None or field in _STRUCTURE:
                continue
            name = _RENAMED.get(field, field)
            key = f"{element.tag}_{name}"
            if key not in declared:
                declared.add(key)
                column = {"id": key, "for": element.tag, "attr.name": name, "attr.type": _TYPES[type(value)]}
                ElementTree.SubElement(document, "key", column)
            ElementTree.SubElement(element, "data", key=key).text = _FORBIDDEN.sub("\ufffd", str(value))

    describe(graph, about)
    for node in nodes:
        describe(ElementTree.SubElement(graph, "node", id=f"n{node['index']}"), node)
    for edge in edges:
        ends = {
            "id": f"e{edge['index']}",
            "source": f"n{edge['upstream']}",
            "target": f"n{edge['downstream']}",
        }
        describe(ElementTree.SubElement(graph, "edge", ends), edge)
    document.append(graph)
    ElementTree.indent(document)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(document, encoding="unicode")

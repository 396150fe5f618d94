"""The folders of csrc include each other in one direction only."""

import graphlib
import re
from collections import defaultdict

from support import ROOT

CSRC = ROOT / "csrc"


def include_graph():
    graph = defaultdict(set)
    for path in CSRC.rglob("*.[ch]"):
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            if (CSRC / name).is_file() and (CSRC / name).parent != path.parent:
                graph[str(path.parent.relative_to(CSRC))].add(name.rpartition("/")[0])
    return graph


def test_there_is_no_circle():
    order = list(graphlib.TopologicalSorter(include_graph()).static_order())
    layers = ["common", "runtime", "descriptors", "executor", "engine", "plan", "ops/linalg"]
    assert [folder for folder in order if folder in layers] == layers


def test_nothing_includes_a_check():
    assert [folder for folder, used in include_graph().items() if "checks" in used] == []

"""The differences between two profiles or JSON reports."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aclnn_py._contracts import json_report
from aclnn_py._contracts.dtypes import CODE, dtype_name
from aclnn_py._contracts.profiles import parse_profile
from aclnn_py._files import read_text
from aclnn_py._spec.catalog import SpecError, require_version

# The dtypes of each failure, by operator and then by "contract: cause".
Failures = dict[str, dict[str, set[str]]]


@dataclass
class Record:
    chip: str
    whitelists: dict[str, set[str]]
    failures: Failures  # a profile has no entry here, and a report one for each checked operator

    def operators(self) -> set[str]:
        names = [*self.failures, *(key.partition(".")[0] for key in self.whitelists)]
        return {name.lower() for name in names}


def _parse_report(path: Path, text: str) -> Record:
    try:
        document = json.loads(text)
        if document["format"] != json_report.FORMAT:
            raise SpecError(f"{path} is no report of aclnn check.")
        require_version(path, document["version"], json_report.VERSION)
        record = Record(str(document["chip"]), {}, {})
        for entry in document["operators"]:
            name = str(entry["name"])
            for param, dtypes in entry["whitelists"].items():
                record.whitelists[f"{name}.{param}"] = set(map(dtype_name, dtypes))
            if entry["state"] == "checked":
                record.failures[name] = {
                    f"{failure['contract']}: {failure['cause']}": set(map(str, failure["dtypes"]))
                    for failure in entry["failures"]
                    if not failure["information"]
                }
    except SpecError:
        raise
    except KeyError as error:
        raise SpecError(f"{path} is damaged, or no report: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise SpecError(f"{path} is damaged: {error}.") from None
    return record


def read_record(path: Path) -> Record:
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return _parse_report(path, text)
    return Record(*parse_profile(path, text), {})


def _listed(sign: str, dtypes: set[str]) -> list[str]:
    return [sign + dtype for dtype in CODE if dtype in dtypes]


def differences(old: Record, new: Record) -> Iterator[str]:
    """Only for what both have measured."""
    earlier = {key.lower(): dtypes for key, dtypes in old.whitelists.items()}
    for key, dtypes in sorted(new.whitelists.items()):
        before = earlier.get(key.lower(), dtypes)
        if before != dtypes:
            yield " ".join(
                [f"{key}:", *_listed("-", before - dtypes), *_listed("+", dtypes - before)]
            )
    for name in sorted(old.failures.keys() & new.failures.keys()):
        for cause in sorted({*old.failures[name], *new.failures[name]}):
            before, after = (record.failures[name].get(cause, set()) for record in (old, new))
            for word, dtypes in (("mended", before - after), ("new", after - before)):
                if dtypes:
                    yield f"{name}: {word} in {' '.join(_listed('', dtypes))}: {cause}"

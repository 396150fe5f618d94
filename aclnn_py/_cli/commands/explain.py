import re
import textwrap

import click

from aclnn_py._home import home
from aclnn_py._spec.catalog import Quirk, Rule, fold, installed_catalog, look_up, read_toml

_MESSAGE_CODES = {
    "EZ1001": "Phase 1 refused an argument, with the status 161001 or 161002. "
    "`aclnn explain 161002` lists our rules, and aclGetRecentErrMsg() names the one that applied."
}


def _status_names() -> dict[str, int]:
    pattern = r"\b(ACL(?:NN)?_(?:ERR\w+|SUCCESS))\s+(?:= )?(\d+)"
    headers = (
        path.read_text(encoding="utf-8") for path in (home() / "include").glob("acl*/**/*.h")
    )
    return {name: int(code) for text in headers for name, code in re.findall(pattern, text)}


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(textwrap.fill(text, 100, break_on_hyphens=False) for text in texts)


def _rule_page(rule: Rule) -> str:
    tables = installed_catalog().root.glob("catalog/rules/*findings.toml")
    if not any(rule.name in read_toml(table) for table in tables):
        return _paragraphs(f"Rule {rule.name}, status {rule.status}", rule.summary, rule.advice)
    status = f", status {rule.status}" if rule.status else ""
    return _paragraphs(
        f"Rule {rule.name}{status}, a finding",
        rule.summary,
        rule.advice,
        f"To leave it unreported: ACLNN_SHIM_MUTE={rule.name}",
    )


def _status_page(status: int, names: dict[str, int]) -> str:
    own = " = ".join(name for name, code in names.items() if code == status)
    rules = [rule for rule in installed_catalog().rules.values() if rule.status == status]
    if not rules or status == 0:
        cause = "Nothing went wrong." if status == 0 else "aclnn-py has no rule with this status."
        return _paragraphs(f"{status} {own}", cause)
    width = max(len(rule.name) for rule in rules)
    lines = "\n".join(f"  {rule.name:<{width}}  {rule.summary}" for rule in rules)
    advice = rules[0].advice if len(rules) == 1 else "aclGetRecentErrMsg() names the rule."
    return f"{status} {own}\n\n{lines}\n\n{_paragraphs(advice)}"


def _device_causes(code: str) -> str:
    catalog = installed_catalog()
    causes = [
        textwrap.fill(
            f"- {', '.join(failure.operators)}{': ' * bool(failure.operators)}{failure.summary} "
            f"Source: {catalog.title_of(failure.source)}.",
            100,
            subsequent_indent="  ",
            break_on_hyphens=False,
        )
        for failure in catalog.known_failures.values()
        if code in failure.codes
    ]
    return "\n".join([f"\n\nKnown causes of {code} on a device:", *causes]) if causes else ""


def _page(topic: Rule | Quirk | int | str, names: dict[str, int]) -> str:
    if isinstance(topic, str):
        return _paragraphs(f"{topic}, in a message", _MESSAGE_CODES[topic]) + _device_causes(topic)
    if isinstance(topic, int):
        return _status_page(topic, names) + _device_causes(str(topic))
    if isinstance(topic, Rule):
        return _rule_page(topic)
    return _paragraphs(
        f"Quirk {topic.name}, of {', '.join(topic.operators)}",
        topic.summary,
        topic.details,
        f"To replay it: ACLNN_SHIM_QUIRKS={topic.name}",
    )


@click.command("explain")
@click.argument("topic", required=False)
def command(topic: str | None) -> None:
    """Explain a status, EZ1001, a rule id or a quirk. With none, list the rules and quirks."""
    catalog, names = installed_catalog(), _status_names()
    listed: dict[str, Rule | Quirk] = {**catalog.rules, **catalog.quirks}
    if topic is None:
        for name, entry in listed.items():
            click.echo(f"{type(entry).__name__.lower():<7}{name:<30}{entry.summary}")
        return
    topics: dict[str, Rule | Quirk | int | str] = {**listed, **names}
    topics |= {code: code for code in _MESSAGE_CODES}
    topics |= {str(code): code for code in names.values()}
    known = {fold(name): entry for name, entry in topics.items()}
    click.echo(_page(look_up("status, rule or quirk", topic, fold(topic), known, topics), names))

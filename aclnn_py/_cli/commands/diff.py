from pathlib import Path

import click


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
def command(old: Path, new: Path) -> int:
    """Compare two profiles or JSON reports of `aclnn check`.

    A dtype with - is in OLD alone, and one with + in NEW alone. Exits with 1 if they differ.
    """
    from aclnn_py._contracts.comparing import differences, read_record

    records = read_record(old), read_record(new)
    shared = records[0].operators() & records[1].operators()
    if not shared:
        raise click.ClickException(f"{old} and {new} have no operator in common.")
    for sign, path, record in zip(("---", "+++"), (old, new), records, strict=True):
        alone = len(record.operators() - shared)
        facts = [record.chip] * bool(record.chip) + [f"{alone} in this file alone"] * bool(alone)
        click.echo(f"{sign} {path} ({', '.join(facts)})".removesuffix(" ()"))
    lines = list(differences(*records))
    click.echo(
        "\n".join([*lines, f"Operators compared: {len(shared)}. Differences: {len(lines)}."])
    )
    return int(bool(lines))

"""The operator's commands: `doctor`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ledger.cli.options import ConfigOption, JsonOption

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The backup, a SQLite file.")]


def doctor(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Check the configuration, database, nodes, gateways and coverage.

    Example: manowar-ledger doctor
    """
    from ledger.cli.output import print_json, print_table
    from ledger.config import load_config
    from ledger.operations.doctor import examine

    checkup = examine(load_config(config))
    if as_json:
        print_json(checkup)
    else:
        print_table([(each.verdict.replace("fault", "FAULT"), each.subject, each.message) for each in checkup.findings])
    raise typer.Exit(0 if checkup.healthy else 1)


def backup(file: FileArgument, config: ConfigOption = None) -> None:
    """Copy the whole database to a new file, while it is in use.

    Example: manowar-ledger backup ledger-2026-03.db
    """
    from contextlib import closing

    from ledger.cli.output import warn
    from ledger.config import load_config
    from ledger.operations.backup import back_up
    from ledger.store.database import Database

    with closing(Database(load_config(config).database_url)) as database:
        back_up(database, file)
        warn(f"Copied {database.label} to {file} ({file.stat().st_size:,} bytes).")


def restore(
    file: FileArgument,
    database: Annotated[str | None, typer.Option(metavar="URL", help="[default: the configured one]")] = None,
    config: ConfigOption = None,
) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from a backup.

    Example: manowar-ledger restore ledger-2026-03.db --database restored.db
    """
    from contextlib import closing

    from ledger.cli.output import warn
    from ledger.config import load_config
    from ledger.operations import backup
    from ledger.store.database import Database

    settings = load_config(config)
    settings.database = database or settings.database
    with closing(Database(settings.database_url)) as target:
        backup.restore(settings, target, file)
        warn(f"Restored {file} into {target.label}.")

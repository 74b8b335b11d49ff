"""Bring a database up to this release's schema, or print the SQL that does."""

import re
from pathlib import Path

from noircode.store.contract import StoreError
from noircode.store.driver import Sql

DEFAULT_SCHEMA = "noir"
VERSIONS_TABLE = "CREATE TABLE IF NOT EXISTS noir_migrations (version BIGINT PRIMARY KEY)"


def migrations() -> dict[int, str]:
    files = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return {int(file.name.partition("_")[0]): file.read_text("utf-8") for file in files}


async def missing_versions(sql: Sql) -> list[int]:
    applied = {version for (version,) in await sql.rows("SELECT version FROM noir_migrations")}
    known = migrations().keys()
    if applied - known:
        raise StoreError("The database was written by a newer NoirCode. Upgrade NoirCode to open it.")
    return sorted(known - applied)


async def migrate(sql: Sql) -> None:
    """The caller's transaction must keep other processes out."""
    await sql.rows(VERSIONS_TABLE)
    for version in await missing_versions(sql):
        for statement in filter(str.strip, migrations()[version].split(";\n")):
            await sql.rows(statement)
        await sql.rows("INSERT INTO noir_migrations VALUES (:version)", version=version)


def check_schema_name(schema: str) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", schema):
        raise ValueError(f"A schema's name is 1 to 63 of a-z, 0-9 and _, with no digit first; not {schema!r}.")
    return schema


def postgres_migrations(schema: str = DEFAULT_SCHEMA, after: int = 0) -> str:
    """The SQL of the versions past `after`, for an application that runs its own migrations."""
    steps = [
        f"-- Version {version}\n{text}\nINSERT INTO noir_migrations VALUES ({version});"
        for version, text in migrations().items()
        if version > after
    ]
    create = [] if after else [f'CREATE SCHEMA IF NOT EXISTS "{schema}";']
    enter = f'SET search_path TO "{check_schema_name(schema)}";\n{VERSIONS_TABLE};'
    return "\n\n".join([*create, enter, *steps, "RESET search_path;\n"]) if steps else ""

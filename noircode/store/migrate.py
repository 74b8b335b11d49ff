"""Bring a database up to this release's schema."""

from pathlib import Path

from noircode.store.contract import StoreError
from noircode.store.driver import Sql

VERSIONS_TABLE = "CREATE TABLE IF NOT EXISTS noir_migrations (version BIGINT PRIMARY KEY)"


def migrations() -> dict[int, str]:
    files = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return {int(file.name.partition("_")[0]): file.read_text("utf-8") for file in files}


async def migrate(sql: Sql) -> None:
    """The caller's transaction must keep other processes out."""
    await sql.rows(VERSIONS_TABLE)
    applied = {version for (version,) in await sql.rows("SELECT version FROM noir_migrations")}
    known = migrations()
    if applied - known.keys():
        raise StoreError("The database was written by a newer NoirCode. Upgrade NoirCode to open it.")
    for version in sorted(known.keys() - applied):
        for statement in filter(str.strip, known[version].split(";\n")):
            await sql.rows(statement)
        await sql.rows("INSERT INTO noir_migrations VALUES (:version)", version=version)

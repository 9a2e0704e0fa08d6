"""Stops a worker at a chosen write, so that a test can kill it there."""

from contextlib import contextmanager


@contextmanager
def stopped_at(console, table, condition):
    """Blocks an update that meets the SQL condition. Yields a function that says whether one is blocked."""
    wait = "BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END"
    with console.database() as database:
        database.execute(f"CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS '{wait}'")
        event = f"BEFORE UPDATE ON {table} FOR EACH ROW WHEN ({condition})"
        database.execute(f"CREATE TRIGGER hold {event} EXECUTE FUNCTION hold()")
        database.execute("SELECT pg_advisory_lock(7)")
        yield lambda: database.execute("SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted").fetchone()
        database.execute("SELECT pg_advisory_unlock(7)")
        database.execute("DROP FUNCTION hold CASCADE")

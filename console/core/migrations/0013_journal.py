from django.db import migrations

# console.core.watch.journal explains these, and puts the triggers on each kind's table.
CREATE = """
    CREATE UNLOGGED TABLE core_journal (
        xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
        written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        table_name text NOT NULL,
        tenant_uid uuid,
        uid uuid NOT NULL,
        action text NOT NULL,
        before jsonb
    );
    CREATE INDEX core_journal_xid ON core_journal (xid);

    CREATE UNLOGGED TABLE core_journal_epoch (
        only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
        name text NOT NULL DEFAULT left(gen_random_uuid()::text, 8),
        oldest_xid bigint NOT NULL DEFAULT 0
    );

    CREATE FUNCTION core_journal_record() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        tenant uuid;
        earlier jsonb;
    BEGIN
        IF TG_OP = 'UPDATE' AND OLD.revision = NEW.revision THEN
            IF OLD *= NEW THEN
                RETURN NULL;
            END IF;
        END IF;
        -- Most writes are of status within one phase, and move no row into or out of a list.
        IF TG_OP = 'DELETE' OR OLD.revision = NEW.revision OR OLD.resource_version <> NEW.resource_version
            OR OLD.phase <> NEW.phase
        THEN
            earlier := to_jsonb(OLD) - TG_ARGV[1:];
        END IF;
        IF TG_ARGV[0] = 'tenant' THEN
            tenant := coalesce(NEW.tenant_id, OLD.tenant_id);
        END IF;
        INSERT INTO core_journal (table_name, tenant_uid, uid, action, before)
        VALUES (TG_TABLE_NAME, tenant, coalesce(NEW.uid, OLD.uid), left(TG_OP, 1), earlier);
        RETURN NULL;
    END $$;

    CREATE FUNCTION core_journal_reset() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        DELETE FROM core_journal;
        DELETE FROM core_journal_epoch;
        RETURN NULL;
    END $$;
"""
DROP = "DROP FUNCTION core_journal_record, core_journal_reset CASCADE; DROP TABLE core_journal, core_journal_epoch"


class Migration(migrations.Migration):
    dependencies = [("core", "0012_health_and_operations")]

    operations = [migrations.RunSQL([CREATE], DROP)]

from django.db import migrations

BODY = """
    CREATE OR REPLACE FUNCTION core_refuse_audit_edit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        {exception}
        RAISE EXCEPTION 'The audit trail cannot be edited.' USING ERRCODE = 'integrity_constraint_violation';
    END $$;
"""
FORGETTING = "IF TG_OP = 'DELETE' AND current_setting('moorage.forgetting', true) = 'on' THEN RETURN OLD; END IF;"


class Migration(migrations.Migration):
    dependencies = [("core", "0006_replicas")]
    operations = [migrations.RunSQL(BODY.format(exception=FORGETTING), BODY.format(exception=""))]

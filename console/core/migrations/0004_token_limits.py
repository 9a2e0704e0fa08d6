import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_audit_trail"),
    ]

    operations = [
        migrations.AlterField(
            model_name="token",
            name="user",
            field=models.ForeignKey(
                editable=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="%(class)ss",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="project_name",
            field=models.CharField(
                blank=True,
                help_text="It reaches only this project and those below it.",
                max_length=253,
                verbose_name="project",
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="project_uid",
            field=models.UUIDField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="read_only",
            field=models.BooleanField(
                default=False,
                help_text="It changes nothing, takes no kubeconfig, and pushes no image.",
                verbose_name="read-only",
            ),
        ),
    ]

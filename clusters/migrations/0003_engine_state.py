from django.db import migrations, models

import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_console_key"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="approved_plan",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.AddField(
            model_name="cluster",
            name="copied_digest",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="cluster",
            name="custody",
            field=models.CharField(default="", editable=False, max_length=16),
        ),
        migrations.AddField(
            model_name="cluster",
            name="hold",
            field=models.CharField(default="", editable=False, max_length=16),
        ),
        migrations.AddField(
            model_name="cluster",
            name="management_strategy",
            field=models.CharField(blank=True, default="Distinct", max_length=16),
        ),
        migrations.AddField(
            model_name="cluster",
            name="recovery_passphrase",
            field=console.core.values.secrets.SecretField(blank=True, default="", serialize=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="registry_passwords",
            field=console.core.values.secrets.SecretField(blank=True, default="", serialize=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="restore",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="cluster",
            name="restores_ended",
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="rollout",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="cluster",
            name="rollouts_ended",
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="setups",
            field=console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
        ),
        migrations.AddField(
            model_name="cluster",
            name="tenure",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenancy", "0005_defaults_networks_and_holders"),
    ]

    operations = [
        migrations.AlterField(
            model_name="namespace",
            name="adopt",
            field=models.BooleanField(
                default=False,
                help_text="Members get access to everything in it, and its service accounts' rights. Deleting only releases it.",
                verbose_name="adopt it if it exists",
            ),
        ),
        migrations.AlterField(
            model_name="namespace",
            name="pod_security",
            field=models.CharField(
                choices=[
                    ("restricted", "Restricted: no root, no capabilities"),
                    ("baseline", "Baseline: no access to the host"),
                    ("privileged", "Privileged: anything, root on the nodes included"),
                ],
                default="baseline",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="namespacegrant",
            name="expires_at",
            field=models.DateTimeField(editable=False, null=True, verbose_name="latest expiry"),
        ),
        migrations.AlterField(
            model_name="project",
            name="network_isolation",
            field=models.BooleanField(
                default=False,
                help_text="Pods in its namespaces accept traffic only from this project's pods.",
                verbose_name="isolate its namespaces",
            ),
        ),
    ]

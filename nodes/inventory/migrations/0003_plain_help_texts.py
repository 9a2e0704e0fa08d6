import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0002_driver"),
    ]

    operations = [
        migrations.AlterField(
            model_name="group",
            name="managed_by",
            field=models.CharField(
                blank=True,
                help_text="The tool that manages this group, such as terraform. While this is set, only it can edit the group.",
                max_length=253,
            ),
        ),
        migrations.AlterField(
            model_name="host",
            name="authorizer_port",
            field=models.IntegerField(
                blank=True,
                help_text="The management agent's authentication port.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(65535),
                ],
            ),
        ),
        migrations.AlterField(
            model_name="host",
            name="certificate",
            field=models.TextField(
                blank=True,
                help_text="In PEM: the certificate that the agent's port must present, or its CA's.",
                max_length=20000,
            ),
        ),
        migrations.AlterField(
            model_name="host",
            name="internal_address",
            field=models.CharField(
                blank=True,
                help_text="Where other nodes reach it. By default, the host's own address on the SSH connection.",
                max_length=64,
            ),
        ),
        migrations.AlterField(
            model_name="host",
            name="port",
            field=models.IntegerField(
                blank=True,
                help_text="The port of its management agent, if it has one.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(65535),
                ],
                verbose_name="agent port",
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("nodes", "0014_earlier_credential_settings"),
    ]

    operations = [
        migrations.AlterField(
            model_name="nodetemplate",
            name="auth_certificate_authority",
            field=models.TextField(
                blank=True,
                help_text="An SSH CA's public key. New machines accept logins with its certificates.",
                max_length=20000,
                verbose_name="SSH certificate authority",
            ),
        ),
        migrations.AlterField(
            model_name="nodetemplate",
            name="use_internal_ip_address",
            field=models.BooleanField(
                default=True,
                help_text="If this is off, nodes use their public addresses.",
                verbose_name="nodes talk over their internal addresses",
            ),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0010_provider_narrowed"),
    ]

    operations = [
        migrations.AlterField(
            model_name="identityprovider",
            name="ca_certificate",
            field=models.TextField(
                blank=True, help_text="A private CA's certificate, in PEM.", verbose_name="CA certificate"
            ),
        ),
        migrations.AlterField(
            model_name="identityprovider",
            name="username_prefix",
            field=models.CharField(
                blank=True,
                help_text="Such as 'acme.'. It is put before each user name, so that names from providers do not clash.",
                max_length=50,
                verbose_name="user name prefix",
            ),
        ),
    ]

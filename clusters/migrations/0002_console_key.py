from django.db import migrations, models

import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ConsoleKey",
            fields=[
                ("purpose", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("certificate", models.TextField()),
                ("key", console.core.values.secrets.SecretField(blank=True, default="", serialize=False)),
            ],
        ),
    ]

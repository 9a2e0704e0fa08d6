from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0009_pending_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="identityprovider",
            name="narrowed_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AlterField(
            model_name="identityprovider",
            name="is_active",
            field=models.BooleanField(
                default=True,
                help_text="Turning it off signs its users out, and takes away their groups.",
                verbose_name="enabled",
            ),
        ),
    ]

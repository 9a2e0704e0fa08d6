import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0007_public_endpoints"),
        ("inventory", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="cluster",
            name="group",
            field=models.ForeignKey(
                blank=True,
                help_text="Hosts from the inventory then come from the group's location.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="clusters",
                to="inventory.group",
            ),
        ),
    ]

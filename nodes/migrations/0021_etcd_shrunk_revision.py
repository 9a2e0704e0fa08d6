from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("nodes", "0020_fleet_updates")]

    operations = [
        migrations.AddField(
            model_name="etcdcluster", name="shrunk_revision", field=models.BigIntegerField(default=0, editable=False)
        ),
    ]

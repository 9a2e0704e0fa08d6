from django.db import migrations, models

HELP = "Serves the API on the cluster's virtual address. Use 2, so that one can fail."


class Migration(migrations.Migration):
    dependencies = [("nodes", "0009_condition_spans")]

    operations = [
        migrations.AddField("node", "balancing", models.JSONField(default=dict, editable=False)),
        migrations.AddField("node", "load_balancer", models.BooleanField(default=False, help_text=HELP)),
        migrations.AddField("nodepool", "load_balancer", models.BooleanField(default=False, help_text=HELP)),
    ]

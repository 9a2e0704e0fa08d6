import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0005_identity_providers"),
        ("tenancy", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="platform",
            name="administrator_groups",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=253),
                blank=True,
                default=list,
                size=None,
                validators=[
                    django.core.validators.MaxLengthValidator(1000, message="At most 1,000 groups can be listed.")
                ],
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="member_groups",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=253),
                blank=True,
                default=list,
                size=None,
                validators=[
                    django.core.validators.MaxLengthValidator(1000, message="At most 1,000 groups can be listed.")
                ],
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="viewer_groups",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=253),
                blank=True,
                default=list,
                size=None,
                validators=[
                    django.core.validators.MaxLengthValidator(1000, message="At most 1,000 groups can be listed.")
                ],
            ),
        ),
        migrations.AddIndex(
            model_name="project",
            index=django.contrib.postgres.indexes.GinIndex(fields=["member_groups"], name="project_member_groups"),
        ),
        migrations.AddIndex(
            model_name="project",
            index=django.contrib.postgres.indexes.GinIndex(fields=["viewer_groups"], name="project_viewer_groups"),
        ),
    ]

"""The fields that every kind of a site has in the API."""

from console.core.api.serializers import Part, Reference, TenantSpec, Text, TextMap

from .models import Location


class TaggedSpec(TenantSpec):
    unsupported = {"version": "Moorage keeps the version. To write against one, give metadata.resourceVersion."}

    tags = TextMap()


class LocatedSpec(TaggedSpec):
    location = Reference(Location, help_text="It cannot be changed.")


class Versioned(Part):
    version = Text(source="resource_version", help_text="The same as metadata.resourceVersion.")

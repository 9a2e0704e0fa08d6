"""Reads the add-ons of a cluster.yml."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from django.conf import settings

from console.site.apply.documents import Document, Options
from console.site.apply.naming import to_dns_label
from console.site.apply.readers.schema import Values
from console.variables import CONDA_FORGE
from nodes.models import AddOn
from nodes.values.addons.defaults import DEFAULTS, INGRESS, METRICS

#: For each section: RKE's provider, and the default add-on that replaces it.
PROVIDERS = {"ingress": ("nginx", INGRESS), "monitoring": ("metrics-server", METRICS)}
MAX_INCLUDES = 200
NOT_NGINX = "The ingress controller will be Traefik, which does not act on nginx's annotations or its ingress class."


def read(cluster: Document, values: Values, options: Options) -> Iterator[Document]:
    for section, (provider, default) in PROVIDERS.items():
        path = f"{section}.provider"
        chosen = values.text(path).lower()
        if chosen == "none":
            cluster.set_spec(f"rkeConfig.defaults.{default.setting}", "false", values.position(path))
        elif chosen == provider:
            if settings.MOORAGE.releases == CONDA_FORGE:  # it has no default add-ons, so the hosts pull the preset
                yield cluster.child(AddOn, default.name, {"preset": default.name}, values.position(path))
            if chosen == "nginx":
                values.warn(path, NOT_NGINX)
        elif chosen:
            values.error(path, f"Choose {provider} or none.")
    if manifest := values.text("addons"):
        yield cluster.child(AddOn, "addons", {"manifest": f"{manifest}\n"}, values.position("addons"))
    taken = {"addons", cluster.text("spec", "rkeConfig", "networkPlugin"), *(default.name for default in DEFAULTS)}
    includes = values.texts("addons_include")
    if len(includes) > MAX_INCLUDES:
        values.error("addons_include", f"There may be at most {MAX_INCLUDES}.")
        return
    for source, position in includes:
        # It is named after its file and not its index, so that inserting another entry renames nothing.
        stem = to_dns_label(PurePosixPath(source).stem[:45]) or "include"
        name, number = stem, 1
        while name in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name)
        if source.lower().startswith(("http://", "https://")):
            yield cluster.child(AddOn, name, {"manifestURL": source}, position)
        elif not options.read_file:
            message = "This is left out: only `apply --local` opens files. Add it as an add-on."
            values.report.warn(position, message)
        else:
            try:
                yield cluster.child(AddOn, name, {"manifest": options.read_file(source)}, position)
            except (OSError, ValueError) as error:
                values.report.error(position, str(error))

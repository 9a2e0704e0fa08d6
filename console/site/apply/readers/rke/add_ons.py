"""The add-ons of a cluster.yml."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from console.site.apply.documents import Document, Options, as_name
from nodes.models import AddOn

from .cluster import ClusterDocument
from .walk import Values

#: By section: the provider that RKE has, and the preset that takes its place.
PRESETS = {"ingress": ("nginx", "ingress"), "monitoring": ("metrics-server", "metrics-server")}
MAX_INCLUDES = 200
NOT_NGINX = "The ingress controller will be Traefik, which does not act on nginx's annotations or its ingress class."


def of(cluster: ClusterDocument, values: Values, options: Options) -> Iterator[Document]:
    for section, (provider, preset) in PRESETS.items():
        path = f"{section}.provider"
        if (chosen := values.text(path).lower()) == provider:
            yield cluster.part(AddOn, preset, {"preset": preset}, values.place(path))
            if chosen == "nginx":
                values.warn(path, NOT_NGINX)
        elif chosen not in ("", "none"):
            values.refuse(path, f"Choose {provider} or none.")
    if manifest := values.text("addons"):
        yield cluster.part(AddOn, "addons", {"manifest": f"{manifest}\n"}, values.place("addons"))
    taken = {"addons", cluster.stated("spec", "rkeConfig", "networkPlugin"), *(name for _, name in PRESETS.values())}
    if len(includes := values.texts("addons_include")) > MAX_INCLUDES:
        return values.refuse("addons_include", f"There may be at most {MAX_INCLUDES}.")
    for source, place in includes:
        # Named after its file, so that another entry before it changes nothing.
        stem = as_name(PurePosixPath(source).stem[:45]) or "include"
        name = next(each for each in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if each not in taken)
        taken.add(name)
        if source.lower().startswith(("http://", "https://")):
            yield cluster.part(AddOn, name, {"manifestURL": source}, place)
        elif not options.read_file:
            message = "This is left out: only `apply` on the command line opens files. Add it as an add-on."
            values.notes.warnings.append(place.says(message))
        else:
            try:
                yield cluster.part(AddOn, name, {"manifest": options.read_file(source)}, place)
            except (OSError, ValueError) as error:
                values.notes.errors.append(place.says(str(error)))

"""`gkeConfig.credentialPath`, which only the command reads."""

from console.core.values.problems import Problem
from console.site.apply.documents import Document, Notes, Options, Place
from nodes.models import CloudCredential


def with_its_key(cluster: Document, options: Options, notes: Notes) -> list[Document]:
    """The key file becomes a credential, which the cluster then names."""
    config = cluster.data["spec"].get("gkeConfig")
    keys = {key.lower(): key for key, value in config.items() if value} if isinstance(config, dict) else {}
    if not (options.read_file and "credentialpath" in keys):
        return [cluster]
    field = "spec.gkeConfig.credentialPath"
    try:
        content = options.read_file(str(config.pop(keys["credentialpath"])))
    except (OSError, ValueError) as error:
        notes.errors.append(cluster.locate(Problem(field, str(error))))
        return []
    name = config.setdefault(keys.get("cloudcredentialname", "cloudCredentialName"), f"{cluster.name[:56]}-google")
    spec = {"tenantID": cluster.tenant_name, "driver": "gke", "config": {"authEncodedJson": content}}
    data = {"metadata": {"name": name}, "spec": spec}
    place = Place(field, cluster.source.line_of(field))
    return [cluster, Document(CloudCredential, data, cluster.source, {"": place})]

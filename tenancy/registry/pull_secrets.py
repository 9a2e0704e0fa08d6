"""The credential with which a namespace's pods pull images. It is derived from the record, and not stored."""

import base64
import json
import re

from django.utils.crypto import constant_time_compare, salted_hmac

from clusters import registry
from tenancy.models import Namespace

PREFIX = "moorage-pull_"
USER_NAME = "moorage-pull"


def docker_config(namespace: Namespace) -> str | None:
    """Returns the text of .dockerconfigjson, or None if there is no registry."""
    current = registry.current()
    if not current:
        return None
    secret = password(namespace)
    auth = base64.b64encode(f"{USER_NAME}:{secret}".encode()).decode()
    # The kubelet chooses credentials by the image's name, even if containerd then fetches it from elsewhere.
    return json.dumps({"auths": {current.name: {"username": USER_NAME, "password": secret, "auth": auth}}})


def password(namespace: Namespace) -> str:
    signature = salted_hmac("moorage.registry.pull", f"{namespace.uid}:{namespace.pull_epoch}", algorithm="sha256")
    return f"{PREFIX}{namespace.uid.hex}_{signature.hexdigest()}"


def owner(secret: str) -> Namespace | None:
    match = re.match(rf"{PREFIX}([0-9a-f]{{32}})_", secret)
    namespace = Namespace.objects.filter(pk=match[1], deleted_at=None).first() if match else None
    return namespace if namespace and constant_time_compare(secret, password(namespace)) else None

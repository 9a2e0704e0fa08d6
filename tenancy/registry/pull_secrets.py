"""The credential with which a namespace's pods pull. It is derived, so nothing is stored."""

import base64
import json
import re

from django.utils.crypto import constant_time_compare, salted_hmac

from clusters import registry
from tenancy.models import Namespace

PREFIX = "moorage-pull_"
USER_NAME = "moorage-pull"


def docker_config(namespace: Namespace) -> str | None:
    """The text of .dockerconfigjson. None if there is no registry."""
    if not (found := registry.current()):
        return None
    secret = password(namespace)
    auth = base64.b64encode(f"{USER_NAME}:{secret}".encode()).decode()
    # The kubelet picks by the image's name, wherever containerd then fetches it from.
    return json.dumps({"auths": {found.name: {"username": USER_NAME, "password": secret, "auth": auth}}})


def password(namespace: Namespace) -> str:
    signature = salted_hmac("moorage.registry.pull", f"{namespace.uid}:{namespace.pull_epoch}", algorithm="sha256")
    return f"{PREFIX}{namespace.uid.hex}_{signature.hexdigest()}"


def owner(secret: str) -> Namespace | None:
    found = re.match(rf"{PREFIX}([0-9a-f]{{32}})_", secret)
    namespace = Namespace.objects.filter(pk=found[1], deleted_at=None).first() if found else None
    return namespace if namespace and constant_time_compare(secret, password(namespace)) else None

"""Decides whether a request to the kubectl proxy is allowed, as which identity, and whether it is audited."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode

from rest_framework.exceptions import AuthenticationFailed

from clusters.models import KubectlToken, sharing
from console.core.auth.authentication import accept
from console.core.models import Token
from console.core.net import relaying
from console.core.net.relaying import Scope

from . import rights
from .rights import Acting, Refused

ROUTE = re.compile(rb"/k8s/clusters/([^/]+)(/.*)?", re.S)
NAMESPACED = re.compile(r"/(?:api/[^/]+|apis/[^/]+/[^/]+)(?:/watch)?/namespaces/([^/]+)(?:/.*)?", re.S)
#: A websocket to any of these acts on the pod, though its method is GET.
POD_STREAMS = ("/exec", "/attach", "/portforward")
#: A POST that changes nothing, as `kubectl auth can-i` does.
SELF_REVIEW = re.compile(r"/apis/auth(orization|entication)\.k8s\.io/[^/]+/selfsubject[a-z]+")
SECRETS = re.compile(r"/api/v1(/watch)?(/namespaces/[^/]+)?/secrets(/.*)?", re.S)
NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Decision:
    """An allowed request. `target` is the path and query to send to the API server."""

    acting: Acting
    target: bytes
    #: The action and the message, for a request that goes into the audit trail.
    audited: tuple[str, str] | None = None
    #: The namespaces to which the console has narrowed a list of namespaces.
    listed: frozenset[str] = frozenset()
    namespace: str = ""

    def covers(self, earlier: "Decision") -> bool:
        """Says whether the caller still has all the access that the earlier decision gave."""
        return self.acting == earlier.acting and self.listed >= earlier.listed


def authorize(scope: Scope) -> Decision:
    """Raises Refused."""
    token = _authenticate(relaying.bearer_token(scope))
    route = ROUTE.fullmatch(scope["raw_path"])
    if not route or route[1] != token.cluster_name.encode():
        raise Refused(403, f"This token opens only {KubectlToken.ROUTE}{token.cluster_name}/.")
    if any(name.startswith(b"impersonate-") for name, _ in scope["headers"]):
        raise Refused(403, "Through the console you act as yourself. Impersonation, as with --as, is refused.")
    raw_path = route[2] or b"/"
    query = scope["query_string"]
    path = unquote(raw_path.decode("latin-1"))
    if "//" in path or "\0" in path or {".", ".."} & set(path.split("/")):
        raise Refused(400, "The path has an empty or a dotted part.")
    method = scope.get("method", "GET")
    namespaced = NAMESPACED.fullmatch(path)
    namespace = namespaced[1] if namespaced else ""
    enters_pod = scope["type"] == "websocket" and path.rstrip("/").endswith(POD_STREAMS)
    is_write = enters_pod or method not in ("GET", "HEAD")
    acting = rights.acting(token.user, token.cluster, namespace, "change" if is_write else "view")
    if not (acting.administers or acting.reads_all or is_write) and path.rstrip("/") == "/api/v1/namespaces":
        # RBAC lists all namespaces or none, so the console asks for the caller's own.
        listed = frozenset(sharing.namespaces(token.user, token.cluster))
        return Decision(
            acting.as_console(), relaying.request_target(raw_path, _restrict_to(query, listed)), listed=listed
        )
    action = ""
    if is_write and not SELF_REVIEW.fullmatch(path):
        action = "PodEntered" if enters_pod else "ClusterWritten"
    elif not is_write and SECRETS.fullmatch(path):
        action = "SecretRead"
    # The query is never recorded, since an exec's command may hold a password.
    audited = (action, f"{method} {path[:1000]}") if action else None
    return Decision(acting, relaying.request_target(raw_path, query), audited, namespace=namespace)


def _authenticate(secret: str) -> KubectlToken:
    if not secret.startswith(KubectlToken.PREFIX):
        what = "An API token opens no cluster" if secret.startswith(Token.PREFIX) else "This needs a kubectl token"
        raise Refused(401, f"{what}. Download a kubeconfig from the page of a cluster or a namespace.")
    try:
        return accept(KubectlToken.find(secret))
    except AuthenticationFailed as failure:
        raise Refused(401, str(failure.detail)) from None


def _restrict_to(query: bytes, names: frozenset[str]) -> bytes:
    """Adds a label selector for these namespaces. All terms must hold, so the caller's cannot widen the list."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    own = f"{NAME_LABEL} in ({','.join(sorted(names))})" if names else f"{NAME_LABEL},!{NAME_LABEL}"
    terms = [own, *(value for name, value in pairs if name == "labelSelector" and value)]
    others = [(name, value) for name, value in pairs if name != "labelSelector"]
    return urlencode([("labelSelector", ",".join(terms)), *others]).encode()

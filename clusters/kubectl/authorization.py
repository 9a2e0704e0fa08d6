"""Whether a request to the proxy may pass, and as what."""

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
WAYS_IN = ("/exec", "/attach", "/portforward")
#: A POST that only asks, as `kubectl auth can-i` does.
QUESTION = re.compile(r"/apis/auth(orization|entication)\.k8s\.io/[^/]+/selfsubject[a-z]+")
SECRETS = re.compile(r"/api/v1(/watch)?(/namespaces/[^/]+)?/secrets(/.*)?", re.S)
NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Verdict:
    acting: Acting
    target: bytes
    #: The action and the message, for a request that goes into the audit trail.
    audited: tuple[str, str] | None = None
    #: For a list of namespaces that the console narrows: those in it.
    listed: frozenset[str] = frozenset()
    namespace: str = ""

    def covers(self, earlier: "Verdict") -> bool:
        return self.acting == earlier.acting and self.listed >= earlier.listed


def judge(scope: Scope) -> Verdict:
    """Raises Refused."""
    token = _token(relaying.bearer(scope))
    route = ROUTE.fullmatch(scope["raw_path"])
    if not route or route[1] != token.cluster_name.encode():
        raise Refused(403, f"This token opens only {KubectlToken.ROUTE}{token.cluster_name}/.")
    if any(name.startswith(b"impersonate-") for name, _ in scope["headers"]):
        raise Refused(403, "Through the console you act as yourself. Impersonation, as with --as, is refused.")
    raw_path, query = route[2] or b"/", scope["query_string"]
    path = unquote(raw_path.decode("latin-1"))
    if "//" in path or "\0" in path or {".", ".."} & set(path.split("/")):
        raise Refused(400, "The path has an empty or a dotted part.")
    method, inside = scope.get("method", "GET"), NAMESPACED.fullmatch(path)
    is_way_in = scope["type"] == "websocket" and path.rstrip("/").endswith(WAYS_IN)
    is_write = is_way_in or method not in ("GET", "HEAD")
    acting = rights.acting(token.user, token.cluster, inside[1] if inside else "", "change" if is_write else "view")
    if not (acting.administers or is_write) and path.rstrip("/") == "/api/v1/namespaces":
        # RBAC lists all namespaces or none, so the console asks for the caller's own.
        listed = frozenset(sharing.namespaces(token.user, token.cluster))
        return Verdict(acting.as_console(), relaying.target(raw_path, _narrowed(query, listed)), listed=listed)
    action = "PodEntered" if is_way_in else "ClusterWritten" if is_write else "SecretRead"
    is_audited = not QUESTION.fullmatch(path) if is_write else SECRETS.fullmatch(path)
    # Never the query, in which a command may hold a password.
    audited = (action, f"{method} {path[:1000]}") if is_audited else None
    return Verdict(acting, relaying.target(raw_path, query), audited, namespace=inside[1] if inside else "")


def _token(secret: str) -> KubectlToken:
    if not secret.startswith(KubectlToken.PREFIX):
        what = "An API token opens no cluster" if secret.startswith(Token.PREFIX) else "This needs a kubectl token"
        raise Refused(401, f"{what}. Download a kubeconfig from the page of a cluster or a namespace.")
    try:
        return accept(KubectlToken.find(secret))
    except AuthenticationFailed as failure:
        raise Refused(401, str(failure.detail)) from None


def _narrowed(query: bytes, names: frozenset[str]) -> bytes:
    """A selector's terms must all hold, so the caller's own can only narrow it further."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    own = f"{NAME_LABEL} in ({','.join(sorted(names))})" if names else f"{NAME_LABEL},!{NAME_LABEL}"
    terms = [own, *(value for name, value in pairs if name == "labelSelector" and value)]
    others = [(name, value) for name, value in pairs if name != "labelSelector"]
    return urlencode([("labelSelector", ",".join(terms)), *others]).encode()

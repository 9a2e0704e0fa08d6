"""An OpenID Connect provider on loopback: oidc-provider-mock, which is Authlib's server with any user let in.

As Dex does, it sends groups only for the scope `groups`, and refuses a scope that it does not know.
"""

import re
from urllib.parse import urlencode

import httpx2 as httpx
import oidc_provider_mock
from flask import redirect, request

from .loopback import LoopbackService

SCOPES = ["openid", "profile", "email", "groups"]


class Provider(LoopbackService):
    def __init__(self, tls=None):
        self.tls = tls
        self.app = oidc_provider_mock.app(require_client_registration=True)
        self.app.before_request(self._apply_scopes)
        self.app.after_request(self._adjust)
        #: By path: a function from a JSON answer to the one that is sent instead.
        self.response_overrides = {}
        self.token_requests = []
        self._claims = {}

    def __call__(self, environ, start_response):
        return self.app(environ, start_response)

    @property
    def issuer(self):
        return f"http://localhost:{self.port}"

    def register(self, redirect_uri):
        """Registers a client, and returns the spec of an identity provider for it."""
        body = {"redirect_uris": [redirect_uri], "token_endpoint_auth_method": "client_secret_post"}
        client = self._call("POST", "/oauth2/clients", json=body).json()
        credentials = {"clientID": client["client_id"], "clientSecret": client["client_secret"]}
        return {"issuer": self.issuer, "scopes": SCOPES, **credentials}

    def set_claims(self, subject, **claims):
        self._claims[subject] = claims
        self._call("PUT", f"/users/{subject}", json=claims)

    def authorize(self, url, **form):
        """Submits the provider's sign-in form, and returns the URL that it redirects to."""
        return self._call("POST", url.removeprefix(self.issuer), data=form).headers["Location"]

    def _call(self, method, path, **options):
        with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP, so no roots need loading
            answer = client.request(method, f"{self.issuer}{path}", **options)
        assert answer.status_code < 400, answer.text
        return answer

    def _apply_scopes(self):
        if (request.method, request.path) != ("POST", "/oauth2/authorize"):
            return None
        scopes, subject = set(request.args["scope"].split()), request.form.get("sub")
        if not scopes <= set(SCOPES):
            error = {"error": "invalid_scope", "state": request.args["state"]}
            return redirect(f"{request.args['redirect_uri']}?{urlencode(error)}")
        if subject in self._claims and "groups" not in scopes:
            self.set_claims(subject, **{key: value for key, value in self._claims[subject].items() if key != "groups"})
        return None

    def _adjust(self, response):
        if request.path == "/.well-known/openid-configuration":
            response.data = self.app.json.dumps(response.json | {"scopes_supported": SCOPES})
        if request.path == "/oauth2/token":
            self.token_requests.append(request.form)
        if override := self.response_overrides.get(request.path):
            response.data = self.app.json.dumps(override(response.json))
        elif response.mimetype == "text/html":  # its pages would have a browser fetch a style sheet from another host
            response.data = re.sub(rb"<link[^>]*>", b"", response.data)
        return response

"""An OpenID Connect provider on loopback: oidc-provider-mock, which is Authlib's server with any user let in."""

import re

import httpx2 as httpx
import oidc_provider_mock
from flask import request

from .loopback import LoopbackService


class Provider(LoopbackService):
    def __init__(self, tls=None):
        self.tls = tls
        self.app = oidc_provider_mock.app(require_client_registration=True)
        self.app.after_request(self._adjust)
        #: By path: a function from a JSON answer to the one that is sent instead.
        self.response_overrides = {}
        self.token_requests = []

    def __call__(self, environ, start_response):
        return self.app(environ, start_response)

    @property
    def issuer(self):
        return f"http://localhost:{self.port}"

    def register(self, redirect_uri):
        """Registers a client, and returns the spec of an identity provider for it."""
        body = {"redirect_uris": [redirect_uri], "token_endpoint_auth_method": "client_secret_post"}
        client = self._call("POST", "/oauth2/clients", json=body).json()
        return {"issuer": self.issuer, "clientID": client["client_id"], "clientSecret": client["client_secret"]}

    def set_claims(self, subject, **claims):
        self._call("PUT", f"/users/{subject}", json=claims)

    def authorize(self, url, **form):
        """Submits the provider's sign-in form, and returns the URL that it redirects to."""
        return self._call("POST", url.removeprefix(self.issuer), data=form).headers["Location"]

    def _call(self, method, path, **options):
        with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP, so no roots need loading
            answer = client.request(method, f"{self.issuer}{path}", **options)
        assert answer.status_code < 400, answer.text
        return answer

    def _adjust(self, response):
        if request.path == "/oauth2/token":
            self.token_requests.append(request.form)
        if override := self.response_overrides.get(request.path):
            response.data = self.app.json.dumps(override(response.json))
        elif response.mimetype == "text/html":  # its pages would have a browser fetch a style sheet from another host
            response.data = re.sub(rb"<link[^>]*>", b"", response.data)
        return response

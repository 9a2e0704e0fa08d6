"""A webhook receiver and a mail server on loopback, for testing notifications."""

import base64
import email
import email.policy
import hashlib
import hmac
import json
import socketserver
import ssl
import threading

from werkzeug import Request, Response

from clusters.pki import certificates

from .loopback import LoopbackService

KEY = b"0123456789abcdefghijklmnopqrstuv"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


class WebhookReceiver(LoopbackService):
    """Records every request, and answers it with `status`."""

    def __init__(self):
        self.status, self.requests = 200, []

    def __call__(self, environ, start):
        request = Request(environ)
        self.requests.append((request.full_path, dict(request.headers), request.get_data()))
        return Response("an internal page", self.status, {"Location": "/elsewhere"})(environ, start)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/hook/T0KEN"

    @property
    def messages(self):
        """The decoded bodies, after checking that each is properly signed."""
        for _, headers, body in self.requests:
            signed = f"{headers['Webhook-Id']}.{headers['Webhook-Timestamp']}.".encode() + body
            expected = base64.b64encode(hmac.new(KEY, signed, hashlib.sha256).digest()).decode()
            assert headers["Webhook-Signature"] == f"v1,{expected}"
        return [json.loads(body) for *_, body in self.requests]

    @property
    def events(self):
        return [(each["event"], each["item"]["spec"]["title"]) for sent in self.messages for each in sent["events"]]


def tls_for_localhost(folder):
    """Returns a server's TLS context, and the path of its CA certificate."""
    authority = certificates.new_authority("test")
    pair = certificates.issue(authority, certificates.Request("localhost", names=("localhost",)))
    (folder / "ca.pem").write_text(authority.certificate)
    (folder / "pair.pem").write_text(pair.certificate + pair.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "pair.pem")
    return context, str(folder / "ca.pem")


class _SmtpSession(socketserver.StreamRequestHandler):
    def handle(self):
        self.recipients = []
        if self.server.security == "tls":
            self._encrypt()
        self._reply("220 ready")
        while (line := self.rfile.readline().decode().strip()) and line.upper() != "QUIT":
            verb, _, rest = line.partition(" ")
            if answer := getattr(self, f"on_{verb.lower()}", lambda rest: "250 ok")(rest):
                self._reply(answer)
        self._reply("221 bye")

    def on_ehlo(self, _):
        starttls = "250-STARTTLS\r\n" if self.server.security == "starttls" else ""
        return f"250-hello\r\n{starttls}250 AUTH PLAIN"

    def on_starttls(self, _):
        self._reply("220 go on")
        self._encrypt()

    def on_auth(self, rest):
        self.server.logins.append(base64.b64decode(rest.split()[1]).decode().split("\0")[1:])
        return "235 welcome" if self.server.logins[-1][1] == self.server.password else "535 no"

    def on_rcpt(self, rest):
        if "nobody@" in rest:
            return "550 unknown"
        self.recipients.append(rest.partition("<")[2].rstrip(">"))
        return "250 ok"

    def on_data(self, _):
        self._reply("354 go on")
        text = b"".join(iter(self.rfile.readline, b".\r\n"))
        self.server.mails.append((self.recipients, email.message_from_bytes(text, policy=email.policy.default)))
        return "250 queued"

    def finish(self):
        self.rfile.close()
        self.request.close()

    def _encrypt(self):
        self.request = self.server.context.wrap_socket(self.request, server_side=True)
        self.setup()

    def _reply(self, text):
        self.wfile.write(f"{text}\r\n".encode())


class MailServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    password = "open sesame"

    def __init__(self, security="none", context=None):
        super().__init__(("127.0.0.1", 0), _SmtpSession)
        self.security, self.context, self.mails, self.logins = security, context, [], []
        self.port = self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that distrusts the certificate just hangs up."""

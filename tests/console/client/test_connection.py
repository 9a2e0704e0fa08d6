"""A server that answers as no console does."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from console.client import main
from console.client.storage import config_path

JSON = {"Content-Type": "application/json"}
DISCOVERY = 200, JSON, b'{"kinds": [], "version": "1", "userName": "ada", "tenantID": "default"}'


@pytest.fixture
def answers(monkeypatch, tmp_path):
    """The server gives these in turn. None hangs up."""
    pending = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if given := pending.pop(0):
                status, headers, body = given
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("MOORAGE_SERVER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MOORAGE_TOKEN", "moorage_token")
        monkeypatch.setenv("MOORAGE_CONFIG", str(tmp_path / "contexts.json"))
        monkeypatch.delenv("MOORAGE_CONTEXT", raising=False)
        yield pending
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((302, {"Location": "/elsewhere/"}, b""), "redirects to /elsewhere/"),
        ((200, {"Content-Type": "text/html"}, b"<h1>Welcome"), "is no Moorage console"),
        ((404, JSON, b'{"detail": "There is no such route."}'), "or is too old"),
        ((502, {}, b"Bad Gateway"), "answered 502, and not as a console's API does"),
        ((200, JSON, b'{"kinds": ['), "its answer cannot be read"),
    ],
)
def test_it_counts_as_unreachable_and_gets_no_second_request(answers, capsys, answer, message):
    answers += [answer, DISCOVERY]
    assert (main.run(["whoami"]), answers) == (5, [DISCOVERY])
    assert message in capsys.readouterr().err


def test_a_request_over_the_share_is_sent_again(answers, capsys):
    answers += [(429, JSON | {"Retry-After": "0"}, b'{"detail": "Too many."}'), DISCOVERY]
    assert main.run(["whoami"]) == 0 and "User: ada" in capsys.readouterr().out


def test_a_write_with_no_answer_is_not_repeated_and_is_said_to_be_in_doubt(answers, capsys, tmp_path):
    (tmp_path / "a.yaml").write_text("kind: Project")
    answers += [DISCOVERY, None, DISCOVERY]
    assert (main.run(["apply", "-f", str(tmp_path / "a.yaml")]), answers) == (5, [DISCOVERY])
    assert "may have taken effect" in capsys.readouterr().err


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"current": "a",\n}', "line 2"),
        ("[]", "holds no object"),
        ('{"contexts": {"a": {"server": "https://a.invalid", "token": null}}}', "the texts server and token"),
    ],
)
def test_a_damaged_file_of_contexts_is_named_with_the_cause(capsys, text, cause):
    config_path().write_text(text)
    assert main.run(["whoami", "--context", "a"]) == 2 and cause in capsys.readouterr().err

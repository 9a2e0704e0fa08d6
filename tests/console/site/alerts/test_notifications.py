import logging
from datetime import timedelta

import pytest
from django.utils import timezone

from console.core.models import Event
from console.core.resource import queue
from console.site.alerts.notifications import outbox, signing
from console.site.models import AttentionItem, Notice, NotificationChannel
from tests.support.forms import submit
from tests.support.imported_cluster import ImportedCluster, open_item_titles
from tests.support.receivers import SECRET, MailServer, WebhookReceiver, tls_for_localhost
from tests.support.world import conditions, errors, reconcile_due

ROUTE = "notificationchannels/"
NOT_READY = "Node far/a is not ready"
MAIL = {"type": "email", "recipients": ["ops@example.org"], "sender": "moorage@example.org"}
LOGIN = {"host": "mail.invalid", "username": "ops", "password": "open sesame"}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(outbox, "RATE_LIMITS", {type: (0, limit) for type, (_, limit) in outbox.RATE_LIMITS.items()})


@pytest.fixture
def hook():
    with WebhookReceiver() as served:
        yield served


@pytest.fixture
def channel(world, hook):
    return world.root.create(ROUTE, "ops", url=hook.url, signingSecret=SECRET)


def deliver():
    open_item_titles()
    reconcile_due(NotificationChannel)


def try_again():
    queue.wake_all(NotificationChannel.objects.all())
    reconcile_due(NotificationChannel)


def send_test(person, name="ops"):
    return conditions(person.api("POST", f"{ROUTE}{name}/test/").json())["Delivered"]


def test_the_signature_is_that_of_the_standards_own_example():
    made = signing.headers(
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}'
    )
    assert made["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.slow
def test_an_item_is_sent_once_when_raised_and_once_when_cleared(world, fleet, hook, channel, caplog):
    caplog.set_level(logging.DEBUG, "httpx2")
    deliver()
    ImportedCluster(world, "theirs", world.stranger).report("s", Ready="False")
    fleet.report("a", Ready="False")
    deliver()
    fleet.report("a", Ready="Unknown", message="Another cause.")
    deliver()
    try_again()
    assert hook.events == [("raised", NOT_READY)]
    fleet.report("a")
    deliver()
    try_again()
    assert hook.events == [("raised", NOT_READY), ("cleared", NOT_READY)]
    assert hook.messages[1]["events"][0]["item"] == world.admin.get("attention/?phase=Cleared")["items"][0]
    assert "T0KEN" not in caplog.text


@pytest.mark.slow
def test_a_failure_is_a_condition_and_the_same_message_is_tried_again_before_the_next(world, fleet, hook, channel):
    hook.status = 503
    fleet.report("a", Ready="False")
    deliver()
    read = world.root.get(f"{ROUTE}ops/")
    assert read["status"]["phase"] == "Degraded"
    assert conditions(read)["Delivered"]["message"] == f"127.0.0.1:{hook.port} answered 503 Service Unavailable."
    fleet.report("a")
    deliver()
    assert open_item_titles() == ["Notification channel ops cannot deliver"]
    assert len(hook.requests) == 1, "a new item must not cut the back-off short"

    hook.status = 204
    try_again()
    first, again, later = (headers["Webhook-Id"] for _, headers, _ in hook.requests)
    assert first == again != later
    assert [event for event, _ in hook.events] == ["raised", "raised", "cleared"]
    assert open_item_titles() == []


def test_delivery_gives_up_after_a_day(fleet, hook, channel):
    hook.stop()
    fleet.report("a", Ready="False")
    deliver()
    assert "connection refused" in NotificationChannel.objects.get().status_message
    Notice.objects.update(created_at=timezone.now() - timedelta(hours=25))
    hook.start()
    try_again()
    assert hook.requests == []
    assert Event.objects.filter(reason="Undelivered").count() == 1


@pytest.mark.slow
def test_a_new_channel_gets_the_open_items_and_a_disabled_one_gets_nothing(world, fleet, hook):
    fleet.report("a", "old", Ready="False")
    open_item_titles()
    fleet.report("old")
    open_item_titles()
    world.root.create(ROUTE, "ops", url=hook.url, signingSecret=SECRET, minimumSeverity="critical")
    fleet.report("pressed", DiskPressure="True")
    deliver()
    world.root.patch(f"{ROUTE}ops/", enabled=False)
    for ready in ("False", "True"):
        fleet.report("missed", Ready=ready)
        deliver()
    world.root.patch(f"{ROUTE}ops/", enabled=True)
    deliver()
    assert hook.events == [("raised", NOT_READY)]


@pytest.mark.slow
def test_only_a_superuser_can_send_the_items_of_every_tenant(world, hook, channel):
    assert world.admin.patch(f"{ROUTE}ops/", allTenants=True).status_code == 403
    assert world.root.patch(f"{ROUTE}ops/", allTenants=True).status_code == 200
    assert world.admin.patch(f"{ROUTE}ops/", url="https://mine.invalid/").status_code == 403
    ImportedCluster(world, "theirs", world.stranger).report("s", Ready="False")
    deliver()
    assert hook.events == [("raised", "Node theirs/s is not ready")]


def test_a_webhook_on_loopback_is_allowed_only_if_a_superuser_set_its_url(world, hook, channel):
    world.admin.patch(f"{ROUTE}ops/", description="Still the superuser's address")
    assert send_test(world.admin)["status"] == "True"
    assert hook.messages[0]["type"] == "test"
    world.admin.patch(f"{ROUTE}ops/", url=f"{hook.url}?other")
    assert send_test(world.root)["reason"] == "AddressRefused"
    assert len(hook.requests) == 1


def test_a_redirect_is_not_followed(world, hook, channel):
    hook.status = 307
    assert send_test(world.admin)["reason"] == "Redirected"
    assert len(hook.requests) == 1


def test_a_mail_server_on_loopback_is_refused_for_an_administrator(world):
    with MailServer() as server:
        world.admin.create(ROUTE, "mail", **MAIL, smtp={"host": "localhost", "port": server.port, "security": "none"})
        assert send_test(world.admin, "mail")["reason"] == "AddressRefused"


def test_https_checks_the_certificate_against_the_name(world, hook, tmp_path, monkeypatch):
    context, authority = tls_for_localhost(tmp_path)
    hook.stop()
    hook.tls = context
    hook.start()
    world.root.create(ROUTE, "ops", url=f"https://localhost:{hook.port}/a?b=c", signingSecret=SECRET)
    assert send_test(world.root)["reason"] == "UntrustedCertificate"
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert send_test(world.root)["status"] == "True"
    [(path, headers, _)] = hook.requests
    assert (path, headers["Host"]) == ("/a?b=c", f"localhost:{hook.port}")


def test_a_cause_cannot_become_slack_markup_or_a_mail_header(world, fleet, hook):
    with MailServer() as server:
        world.root.create(ROUTE, "chat", type="slack", url=hook.url, signingSecret=SECRET)
        world.root.create(ROUTE, "mail", **MAIL, smtp={"host": "127.0.0.1", "port": server.port, "security": "none"})
        fleet.report("a", Ready="False", message="` <!channel> @all *x* & é\rBcc: x@example.org")
        open_item_titles()
        AttentionItem.objects.update(title="Node @all <b>\r\nBcc: x@example.org")
        reconcile_due(NotificationChannel)
    headline, cause = hook.messages[0]["text"].split("\n")
    assert not set(headline) & set("@<>\r")
    assert cause.startswith("`' &lt;!channel&gt; @all *x* &amp; é Bcc: x@example.org` <http")
    [(recipients, mail)] = server.mails
    assert (recipients, mail["Bcc"]) == (["ops@example.org"], None)
    assert mail["Subject"] == "[Moorage] Critical: Node @all <b> Bcc: x@example.org"
    assert "/clusters/far/nodes/a/" in mail.get_content()


@pytest.mark.slow
def test_many_items_share_one_mail_and_later_ones_wait(world, fleet, hook, monkeypatch):
    monkeypatch.setitem(outbox.RATE_LIMITS, "email", (600, 10_000))
    with MailServer() as server:
        world.root.create(ROUTE, "chat", type="slack", url=hook.url, signingSecret=SECRET)
        world.root.create(ROUTE, "mail", **MAIL, smtp={"host": "127.0.0.1", "port": server.port, "security": "none"})
        fleet.report(*(f"n{number}" for number in range(80)), Ready="False")
        deliver()
        fleet.report("late", Ready="False")
        deliver()
    [(_, mail)] = server.mails
    assert mail["Subject"] == "[Moorage] 80 items raised"
    assert "And 30 more" in mail.get_content()
    assert Notice.objects.filter(settled_at=None).count() == 1
    storm, _ = hook.messages
    assert len(storm["text"]) < 4000
    assert storm["text"].endswith(" more>")


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_mail_login_needs_a_trusted_certificate_and_the_right_password(world, tmp_path, monkeypatch, security):
    context, authority = tls_for_localhost(tmp_path)
    with MailServer(security, context) as server:
        smtp = {**LOGIN, "host": "localhost", "port": server.port, "security": security}
        world.root.create(ROUTE, "ops", **MAIL | {"recipients": ["ops@example.org", "nobody@example.org"]}, smtp=smtp)
        assert (send_test(world.root)["reason"], server.logins) == ("UntrustedCertificate", [])
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        assert send_test(world.root)["message"].endswith("It refused nobody@example.org.")
        server.password = "changed"
        assert send_test(world.root)["reason"] == "LoginRefused"
    assert len(server.mails) == 1


def test_a_server_without_starttls_gets_no_password(world):
    with MailServer() as server:
        world.root.create(ROUTE, "ops", **MAIL, smtp={**LOGIN, "host": "127.0.0.1", "port": server.port})
        assert (send_test(world.root)["reason"], server.logins, server.mails) == ("Unsupported", [], [])


def test_bad_settings_are_refused_by_field(world):
    hook = {"url": "https://x.invalid/", "signingSecret": SECRET}
    for spec, fields in [
        ({}, {"url", "signingSecret"}),
        ({"type": "pigeon"}, {"type"}),
        *(({**hook, "url": url}, {"url"}) for url in ("file:///a", "https://", "https://a:b@x.invalid", "http://x:0")),
        *(({**hook, "signingSecret": secret}, {"signingSecret"}) for secret in ("short", f"whsec_{'!' * 40}")),
        ({**hook, "recipients": ["ops@example.org"]}, {"recipients"}),
        ({"type": "email"}, {"recipients", "sender", "smtp.host"}),
        ({**MAIL, "sender": "a@example.org\nBcc: b@example.org", "smtp": LOGIN}, {"sender"}),
        ({**MAIL, "smtp": {**LOGIN, "security": "none", "port": 70000}}, {"smtp.security", "smtp.port"}),
    ]:
        assert errors(world.admin.try_create(ROUTE, "bad", **spec)).keys() == {f"spec.{name}" for name in fields}, spec


def test_a_stored_password_does_not_follow_to_another_server(world):
    world.admin.create(ROUTE, "ops", **MAIL, smtp=LOGIN)
    assert errors(world.admin.patch(f"{ROUTE}ops/", smtp={"host": "mine.invalid"})).keys() == {"spec.smtp.password"}
    assert submit(world.admin, f"/{ROUTE}ops/edit/", smtp_host="mine.invalid").status_code == 400
    assert world.admin.patch(f"{ROUTE}ops/", smtp={**LOGIN, "host": "mine.invalid"}).status_code == 200
    assert world.admin.patch(f"{ROUTE}ops/", smtp={"username": None}).status_code == 200
    assert NotificationChannel.objects.get().smtp_password == ""


def test_channels_are_created_and_tested_from_their_pages(world, hook):
    made = submit(world.root, f"/{ROUTE}_new/?type=slack", name="chat", new_webhook_url=hook.url)
    assert made.status_code == 302
    assert "The test was delivered." in world.root.pages.post(f"/{ROUTE}chat/test/", follow=True).text
    assert b"This is a test" in hook.requests[0][2]
    typed = {"recipients": "a@example.org, b@example.org", "sender": "m@example.org", "smtp_host": "mail.invalid"}
    assert submit(world.admin, f"/{ROUTE}_new/?type=email", name="mail", **typed).status_code == 302


def test_an_export_leaves_out_a_channels_url_and_applies_again(world, hook):
    world.root.create(ROUTE, "chat", type="slack", url=hook.url)
    world.admin.create(ROUTE, "mail", **MAIL, smtp={"host": "mail.invalid"})
    exported = world.root.api("GET", "tenants/default/export/").text
    assert "# Secrets left out: spec.url" in exported
    assert "T0KEN" not in exported
    applied = world.root.api("POST", "apply/", exported).json()["items"]
    assert [each["action"] for each in applied if each["object"]["kind"] == "NotificationChannel"] == ["unchanged"] * 2


def test_a_choice_matches_in_any_letter_case_and_a_wrong_one_lists_the_right_ones(world):
    mail = {"recipients": ["ops@example.invalid"], "sender": "m@example.invalid", "enabled": False}
    mail["smtp"] = {"host": "mail.invalid", "security": "TLS"}
    world.admin.create("notificationchannels/", "mail", type="EMAIL", minimumSeverity="Critical", **mail)
    stored = NotificationChannel.objects.get(name="mail")
    assert (stored.type, stored.least_severity, stored.smtp_security) == ("email", "critical", "tls")
    refused = world.admin.api("PATCH", "notificationchannels/mail/", {"spec": {"minimumSeverity": "high"}})
    assert "Choose from warning, critical." in refused.text

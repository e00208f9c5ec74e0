import hashlib
import hmac
import json
import ssl
import subprocess
import time
from base64 import b64decode
from pathlib import Path

import pytest
from aiohttp import web
from aiosmtpd.smtp import AuthResult

from evalkeel.alerts.channels.base import Channel
from evalkeel.alerts.channels.registry import CHANNELS
from tests.support.history import Series, first
from tests.support.needs import free_port, program
from tests.support.smtp import mail_server

TOKEN = "T0KEN-abcdef123456"
HOSTILE = "<!channel> <at user_id='all'></at> @all\r\nBcc: x@example.com"


@pytest.fixture(autouse=True)
def no_mail_settings(monkeypatch):
    for name in ("HOST", "PORT", "USER", "PASSWORD", "FROM"):
        monkeypatch.delenv(f"SMTP_{name}", raising=False)


def configure(*channels, **more):
    Path("evalkeel.yaml").write_text(json.dumps({"alerts": {"channels": channels, **more}}))


def drop(categories=("math",), model="m"):
    series = Series(categories, size=20, model=model)
    series.add(times=3)
    series.add([id_ for name in categories for id_ in first(8, name)])
    return series


def email(inbox, **more):
    return {
        "type": "email",
        "address": "team@example.com",
        "smtp_host": "127.0.0.1",
        "smtp_port": inbox.port,
        **more,
    }


def test_a_webhook_and_an_email_each_get_one_digest(cli, server, monkeypatch):
    Path("evalkeel.yaml").write_text(
        "alerts:\n  channels:\n"
        '    - {type: webhook, url: "${HOOK_URL}"}\n'
        "    - {type: email, address: team@example.com}\n"
    )
    server.reply = lambda _: {}
    drop(["数学", "prose"])
    with mail_server() as inbox:
        monkeypatch.setenv("HOOK_URL", server.url)
        monkeypatch.setenv("SMTP_HOST", "127.0.0.1")
        monkeypatch.setenv("SMTP_PORT", str(inbox.port))
        assert cli("check").status == cli("check").status == 1
    [call], [message] = server.calls, inbox.messages
    assert {alert["category"] for alert in call.body["alerts"]} == {"数学", "prose"}
    assert message["Subject"] == "evalkeel alerts for suite / m: 2 new"
    assert "'数学' fell from 100.0% to 60.0%" in message.get_content()


def test_a_failed_delivery_is_kept_reported_and_retried_alone(cli, server):
    server.reply = lambda call: (
        web.Response(status=404, text=f"no {call.path}") if "bad" in call.path else {}
    )
    configure(
        {"type": "webhook", "name": "bad", "url": f"{server.origin}/bad/{TOKEN}?k=query-token"},
        {"type": "email", "address": "team@example.com"},
        {"type": "webhook", "url": f"{server.origin}/good"},
    )
    drop()
    failed = cli("check", "--json")
    assert failed.status == 1
    assert "channel bad: HTTP 404" in failed.err
    assert "SMTP_HOST" in failed.err
    listed = cli("alerts").out
    assert "Not sent to bad" in listed
    files = b"".join(p.read_bytes() for p in Path("eval_results").rglob("*") if p.is_file())
    for secret in (TOKEN, "query-token"):
        assert secret not in failed.out + failed.err + listed + files.decode("latin-1")

    server.calls.clear()
    server.reply = lambda _: {}
    cli("check")
    cli("check")
    assert [call.path[:4] for call in server.calls] == ["/bad"]


def test_a_passing_failure_is_tried_again_at_once(cli, server):
    server.reply = lambda _: web.Response(status=503) if len(server.calls) == 1 else {}
    configure({"type": "webhook", "url": server.url})
    assert (cli("alerts", "test").status, len(server.calls)) == (0, 2)


def test_an_unsent_recovery_makes_the_check_incomplete(cli, server):
    configure({"type": "webhook", "url": server.url})
    server.reply = lambda _: {}
    series = drop()
    cli("check")
    series.add()
    server.reply = lambda _: web.Response(status=400)
    assert cli("check").status == 3
    server.reply = lambda _: {}
    assert cli("check").status == 0
    assert "RECOVERED" in server.calls[-1].body["text"]


def test_feishu_is_signed_in_the_body(cli, server):
    server.reply = lambda _: {"code": 0}
    configure({"type": "feishu", "url": server.url, "secret": "s3cret"}, prefix="[评测]")
    assert cli("alerts", "test").status == 0
    body = server.calls[0].body
    key = f"{body['timestamp']}\ns3cret".encode()
    assert b64decode(body["sign"]) == hmac.new(key, b"", hashlib.sha256).digest()
    assert int(body["timestamp"]) == pytest.approx(time.time(), abs=3600)
    assert body["content"]["text"].startswith("[评测] ")


def test_dingtalk_is_signed_in_the_query(cli, server):
    server.reply = lambda _: {"errcode": 0}
    configure({"type": "dingtalk", "url": f"{server.url}?access_token=t", "secret": "s3cret"})
    assert cli("alerts", "test").status == 0
    query = server.calls[0].request.query
    message = f"{query['timestamp']}\ns3cret".encode()
    assert b64decode(query["sign"]) == hmac.new(b"s3cret", message, hashlib.sha256).digest()
    assert int(query["timestamp"]) / 1000 == pytest.approx(time.time(), abs=3600)
    assert query["access_token"] == "t"


@pytest.mark.parametrize(
    ("kind", "reply"),
    [("feishu", {"code": 19021}), ("dingtalk", {"errcode": 310000}), ("wecom", {"page": 404})],
)
def test_a_refusal_inside_http_200_is_a_failure(cli, server, kind, reply):
    server.reply = lambda _: reply
    configure({"type": kind, "url": server.url})
    outcome = cli("alerts", "test", "--json")
    assert outcome.status == 3
    assert str(*reply.values()) in outcome.json["error"]


def test_wecom_text_is_cut_by_bytes(cli, server):
    server.reply = lambda _: {"errcode": 0}
    configure({"type": "wecom", "url": server.url}, language="zh")
    drop([f"很长的类别名称{n}" for n in range(12)])
    cli("check")
    assert 2000 < len(server.calls[0].body["text"]["content"].encode()) <= 2048


@pytest.mark.parametrize("kind", ["slack", "feishu", "dingtalk", "wecom", "apprise"])
def test_foreign_text_cannot_mention_anyone(cli, server, kind):
    server.reply = lambda _: {"code": 0, "errcode": 0}
    url = server.url.replace("http", "json") if kind == "apprise" else server.url
    configure({"type": kind, "url": url})
    drop([HOSTILE], model=HOSTILE)
    [delivery] = cli("check", "--json").json["deliveries"]
    sent = json.dumps(server.calls[0].body)
    assert delivery["error"] is None
    assert "!channel" in sent
    assert not set("<@") & set(sent)


@pytest.mark.parametrize("name", [HOSTILE, "=?utf-8?q?a=0D=0ABcc:_x@example.com?="])
def test_foreign_text_cannot_add_a_header(cli, name):
    drop(model=name)
    with mail_server() as inbox:
        configure(email(inbox))
        cli("check")
    assert inbox.recipients == ["team@example.com"]
    assert "Bcc" not in inbox.messages[0]


def test_email_logs_in_only_over_tls_that_it_trusts(cli, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("cert.pem", "key.pem")
    logins = []

    def authenticator(server, session, envelope, mechanism, data):
        logins.append(data.password)
        return AuthResult(success=True)

    login = {"username": "me", "password": "hunter2", "security": "starttls"}
    with mail_server(authenticator=authenticator, auth_require_tls=False) as plain:
        configure(email(plain, **login))
        assert "STARTTLS" in cli("alerts", "test").err
    with mail_server(authenticator=authenticator, tls_context=context) as inbox:
        configure(email(inbox, **login))
        assert (cli("alerts", "test").status, logins) == (3, [])
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        assert (cli("alerts", "test").status, logins) == (0, [b"hunter2"])
    assert len(inbox.messages) == 1


@pytest.mark.parametrize("scheme", ["json", "http"])
def test_an_unreachable_service_is_reported_without_its_url(cli, scheme):
    kind = "apprise" if scheme == "json" else "slack"
    configure({"type": kind, "url": f"{scheme}://127.0.0.1:{free_port()}/{TOKEN}"})
    outcome = cli("alerts", "test")
    assert outcome.status == 3
    assert TOKEN not in outcome.err


@pytest.mark.parametrize(
    ("channel", "remedy"),
    [
        ({"type": "webhok", "url": "x"}, "Did you mean 'webhook'"),
        ({"url": "x"}, "'type'"),
        ({"type": "slack"}, "add the option 'url'"),
        ({"type": "slack", "url": "${NO_SUCH_HOOK}"}, "NO_SUCH_HOOK"),
        ({"type": "email", "address": "a@example.com\nBcc: b@example.com"}, "'address'"),
        ({"type": "apprise", "url": "nonesuch://x"}, "does not know"),
    ],
)
def test_a_faulty_channel_shows_before_there_is_anything_to_send(cli, channel, remedy):
    configure(channel)
    Series(size=2).add()
    outcome = cli("check")
    assert outcome.status == 2
    assert remedy in outcome.err


def test_a_channel_of_one_s_own(cli):
    class ToFile(Channel):
        def __init__(self, path: str):
            self.path = Path(path)

        def send(self, digest):
            self.path.write_text(digest.alerts[0].kind)

    CHANNELS.register("to_file", ToFile)
    configure({"type": "to_file", "path": "told.txt"})
    drop()
    cli("check")
    assert Path("told.txt").read_text() == "drift"


@pytest.mark.parametrize(("code", "status", "calls"), [(11232, 0, 2), (19024, 3, 1)])
def test_feishu_is_tried_again_only_after_its_rate_limit(cli, server, code, status, calls):
    codes = iter([code, 0])
    server.reply = lambda _: {"code": next(codes)}
    configure({"type": "feishu", "url": server.url})
    assert (cli("alerts", "test").status, len(server.calls)) == (status, calls)

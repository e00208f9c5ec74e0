"""The transport: addresses, keys, proxies, TLS and limits."""

import asyncio
import base64
import json
import pickle
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from aiohttp import web

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Request
from evalkeel.runners.address import join_url, parse_url, proxy_for
from evalkeel.runners.errors import Failure
from evalkeel.runners.http import transport as http
from evalkeel.runners.providers.openai import OpenAIRunner
from tests.support.files import echo_suite
from tests.support.needs import free_port
from tests.support.processes import start
from tests.support.server import chat_reply, error_reply
from tests.support.wire import ask, ask_all, error_of, raw_reply

KEY = "canary0123456789canary"


@pytest.fixture
def proxy_variables(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("typed", "root"),
    [
        ("http://h.test/v1", "http://h.test/v1"),
        (" http://h.test/v1/ ", "http://h.test/v1"),
        ("http://h.test/v1/chat/completions/", "http://h.test/v1"),
        ("http://chat", "http://chat"),
        ("localhost:8000/v1", "http://localhost:8000/v1"),
        ("10.1.2.3/v1", "http://10.1.2.3/v1"),
        ("[::1]:8000/v1", "http://[::1]:8000/v1"),
        ("api.vendor.test/v1", "https://api.vendor.test/v1"),
    ],
)
def test_base_urls_as_people_type_them(typed, root):
    assert join_url(typed, "/chat/completions") == f"{root}/chat/completions"


@pytest.mark.parametrize("typed", ["ftp://h/v1", "http://", "http://h:port", "http://u:hun/ter2@h"])
def test_a_bad_address_is_refused_without_being_quoted(typed):
    with pytest.raises(InputError, match="not an HTTP URL") as caught:
        OpenAIRunner("m", typed)
    assert "ter2" not in str(caught.value)


def test_key_and_address_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    monkeypatch.setenv("TEAM_B", "another-canary")
    ask(OpenAIRunner("m"))
    ask(OpenAIRunner("m", api_key_env="TEAM_B"))
    ask(OpenAIRunner("m", headers={"authorization": "Token own-canary"}))
    sent = [call.request.headers.getall("Authorization") for call in server.calls]
    assert sent == [[f"Bearer {KEY}"], ["Bearer another-canary"], ["Token own-canary"]]


def test_only_a_vendors_own_host_needs_a_key(server):
    with pytest.raises(InputError, match="set OPENAI_API_KEY"):
        OpenAIRunner("m").prepare()
    OpenAIRunner("m", headers={"Authorization": "Bearer own-canary"}).prepare()
    ask(OpenAIRunner("m", server.url))
    assert "Authorization" not in server.calls[0].headers


def test_a_key_typed_in_place_of_its_variable_is_not_repeated(server):
    with pytest.raises(InputError, match="api_key_env") as caught:
        OpenAIRunner("m", server.url, api_key_env="pasted-canary").prepare()
    assert "canary" not in str(caught.value)


def test_a_header_cannot_smuggle_another(server):
    with pytest.raises(InputError, match="X-Team") as caught:
        OpenAIRunner("m", server.url, headers={"X-Team": "canary\r\nX-Admin: 1"})
    assert "canary" not in str(caught.value)


def test_credentials_in_a_url_work_and_stay_secret(server):
    url = server.url.replace("://", "://ann:p%40ss-canary@") + "?code=query-canary"
    server.reply = lambda call: error_reply(400, f"{call.path} {call.headers['Authorization']}")
    runner = OpenAIRunner("m", url)
    error = error_of(runner)
    token = base64.b64encode(b"ann:p@ss-canary").decode()
    assert server.calls[0].headers["Authorization"] == f"Basic {token}"
    assert server.calls[0].path == "/v1/chat/completions?code=query-canary"
    shown = f"{error} {runner!r} {runner.describe()}"
    assert "canary" not in shown and token not in shown


@pytest.mark.parametrize("padding", range(480, 501, 5))
def test_cutting_a_long_error_leaves_no_part_of_the_key(server, monkeypatch, padding):
    monkeypatch.setenv("TEAM_B", KEY)
    server.reply = lambda call: error_reply(401, "x" * padding + KEY + "y" * 900)
    message = str(error_of(OpenAIRunner("m", server.url, api_key_env="TEAM_B")))
    assert "cana" not in message and len(message) < 700


def test_a_redirect_is_not_followed(server):
    server.reply = lambda call: web.Response(status=307, headers={"Location": "/elsewhere"})
    error = error_of(OpenAIRunner("m", server.url))
    assert (error.failure, len(server.calls)) == (Failure.FATAL, 1)
    assert "/elsewhere" in str(error)


def test_cookies_do_not_tie_cases_together(server):
    server.reply = raw_reply({"choices": [{"message": {}}]}, headers={"Set-Cookie": "chat=1"})
    runner = OpenAIRunner("m", server.url.replace("127.0.0.1", "localhost"))
    runner.concurrency = 1
    runner.batch_run(["a", "b"])
    assert "Cookie" not in server.calls[1].headers


def test_a_reply_over_the_limit_fails_its_case(server, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_MIB", 1)
    error = error_of(OpenAIRunner("m", server.url), "x" * (2 << 20))
    assert error.failure is Failure.CASE and "1 MiB" in str(error)


def test_a_dead_server_is_unreachable():
    error = error_of(OpenAIRunner("m", f"127.0.0.1:{free_port()}/v1"))
    assert error.failure is Failure.UNREACHABLE and "connection was refused" in str(error)


def test_a_dropped_connection_is_passing(server):
    server.reply = lambda call: call.request.transport.close() or "too late"
    assert error_of(OpenAIRunner("m", server.url)).failure is Failure.PASSING


def test_a_run_over_tls_with_a_private_authority(project, monkeypatch):
    class Answering(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            body = json.dumps(chat_reply("0")).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(project / "authority.pem"))
    with HTTPServer(("127.0.0.1", 0), Answering) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        threading.Thread(target=secure.handle_request, daemon=True).start()
        url = f"https://127.0.0.1:{secure.server_port}/v1"
        # A process of its own, since aiohttp reads the authorities when it is imported.
        run = start("run", echo_suite(1), "--model", "openai:m", "--base-url", url, "--json")
        out, err = run.communicate()
    assert json.loads(out)["accuracy"] == 1, err


def test_an_untrusted_certificate_stops_the_run():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        threading.Thread(target=secure.handle_request, daemon=True).start()
        error = error_of(OpenAIRunner("m", f"https://127.0.0.1:{secure.server_port}/v1"))
    assert error.failure is Failure.FATAL and "SSL_CERT_FILE" in str(error)


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://api.vendor.test", True),
        ("http://192.168.0.9:8000", True),
        ("https://llm.corp.test", False),
        ("http://10.4.5.6:8000", False),
        ("http://localhost:11434", False),
        ("http://127.0.0.2", False),
        ("http://[::1]:8000", False),
    ],
)
def test_which_addresses_are_proxied(proxy_variables, url, proxied):
    proxy_variables("ALL_PROXY", "proxy.test:3128")
    proxy_variables("NO_PROXY", ".corp.test, 10.0.0.0/8")
    assert proxy_for(parse_url(url)) == ("http://proxy.test:3128" if proxied else None)


def test_a_request_goes_through_the_proxy(server, proxy_variables):
    proxy_variables("HTTP_PROXY", server.origin.replace("://", "://ann:proxy-canary@"))
    assert ask(OpenAIRunner("m", "http://model.test/v1")).text == "hello"
    assert server.calls[0].headers["Host"] == "model.test"
    assert server.calls[0].headers["Proxy-Authorization"].startswith("Basic ")


def test_a_tunnels_proxy_never_sees_the_key(proxy_variables, monkeypatch):
    seen = []

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            seen.append(str(self.headers))
            self.send_error(407)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        proxy_variables("HTTPS_PROXY", f"http://ann:proxy-canary@127.0.0.1:{proxy.server_port}")
        error = error_of(OpenAIRunner("m", "https://model.test/v1"))
    assert "model.test" in seen[0] and KEY not in seen[0]
    assert "through the proxy" in str(error) and "canary" not in str(error)


def test_the_transport_does_not_limit_connections(server):
    async def wait_for_all(call):
        while server.most_in_flight < 120:
            await asyncio.sleep(0.01)
        return "ok"

    server.reply = lambda call: asyncio.wait_for(wait_for_all(call), 20)
    assert len(ask_all(OpenAIRunner("m", server.url), [Request.of("a")] * 120)) == 120


def test_one_runner_serves_many_loops_threads_and_processes(server):
    runner = OpenAIRunner("m", server.url)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(runner.run, "abcdefgh")) == list("abcdefgh")
    assert pickle.loads(pickle.dumps(runner)).run("again") == "again"


def test_a_dry_run_loads_no_http_client():
    code = (
        "import sys; from evalkeel.cli.main import main; "
        "status = main(['run', 'suite.jsonl', '--model', 'openai:m', '--dry-run', "
        "'--base-url', 'localhost:1/v1']); "
        "sys.exit(status or 'aiohttp' in sys.modules or 'genai_prices' in sys.modules)"
    )
    echo_suite(1)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

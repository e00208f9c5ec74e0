import json
import os
import signal
import socket
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from evalkeel.web.guard import Guard
from tests.support.history import Series
from tests.support.processes import start

TOKEN = "a-token-of-enough-length"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("LOCALHOST", 200),
        ("[::1]:9", 200),
        ("site.example", 403),
        ("localhost.site.example", 403),
        ("127.0.0.1.site.example:80", 403),
        ("site.example@127.0.0.1", 403),
        ("192.0.2.7", 403),
        ("", 403),
    ],
)
def test_on_loopback_only_loopback_names_are_served(dashboard, host, status):
    served = dashboard()
    for page in ("", "metrics", "static/app.js"):
        assert served.get(page, {"Host": host}).status == status


@pytest.mark.parametrize("origin", [None, "null", "http://site.example", "http://127.0.0.1:1"])
def test_a_change_must_come_from_our_own_page(dashboard, origin):
    report = Series().add(run_id="one")
    label = {"run": "one", "at": 0, "verdict": "right", "digest": report["digest"]}
    served = dashboard()
    assert served.post("label", {"Origin": origin}, **label).status == 403
    assert served.get("label", **label).status == 405
    assert not Path("eval_results/one/labels.jsonl").exists()
    assert served.post("label", **label).status == 303
    assert Path("eval_results/one/labels.jsonl").exists()


def test_another_site_can_link_to_a_page_but_not_load_it(dashboard):
    served = dashboard()
    for target, status in (("document", 200), ("image", 403), ("iframe", 403), ("empty", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": target}
        assert served.get("", headers).status == status
    assert served.get("", {"Origin": "http://site.example"}).status == 403
    policy = served.get("nothing").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_any_other_address_needs_the_token(dashboard):
    guard = Guard("0.0.0.0")
    served = dashboard(guard)
    bearer = {"Authorization": f"Bearer {guard.token}"}
    for page in ("", "runs", "metrics", "static/app.js"):
        assert served.get(page).status == 401
        assert served.get(page, {"Authorization": "Bearer x"}, token="令牌").status == 401
        assert served.get(page, bearer).status == 200
    assert served.post("stop").status == 401
    assert served.get("", bearer | {"Host": "192.0.2.7:80"}).status == 200
    assert served.get("", bearer | {"Host": "site.example"}).status == 403


def test_the_token_leaves_the_address_for_a_cookie(dashboard):
    served = dashboard(Guard("0.0.0.0", token=TOKEN))
    reply = served.get("runs", token=TOKEN, suite="qa")
    assert (reply.status, reply.headers["Location"]) == (303, "/runs?suite=qa")
    cookie = reply.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    page = served.get("runs", {"Cookie": cookie.partition(";")[0]})
    assert page.status == 200 and TOKEN not in page.text
    assert not served.get("/site.example", token=TOKEN).headers["Location"].startswith("//")


def test_a_request_cannot_name_a_file(dashboard, project):
    Series(dir="elsewhere").add(run_id="hidden")
    Series().add(run_id="one")
    served = dashboard()
    for name in ("../elsewhere/hidden", str(project / "elsewhere/hidden"), "one/meta.json", "\0"):
        for page in ("run", "case", "provenance", "clusters", "review", "calibrate", "sheet"):
            assert served.get(page, run=name).status == 404
        assert served.get("compare", base=name, new="one").status == 404
        assert served.get("compare", base="one", new=name).status == 404
    assert served.request("GET", "/static/../words.toml").status == 404


@pytest.mark.parametrize(
    "changed",
    [{"suite": "other.jsonl"}, {"model": "python:json:dumps"}, {"limit": 3}, {"suite": ""}],
)
def test_only_what_the_settings_list_can_be_started(dashboard, server, changed):
    served = dashboard(suite="suite.jsonl", model="openai:m", base_url=server.url)
    form = {"suite": "suite.jsonl", "model": "openai:m"} | changed
    assert served.post("start", **form).status == 400
    assert "Started from this page" not in served.text("try")


def status_of(url, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, headers=headers)) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def test_serve_prints_its_address_and_keeps_a_chosen_token_to_itself():
    words = ("serve", "--port", 0, "--json", "--allow-host", "evals.example")
    with start(*words, env=os.environ | {"EVALKEEL_TOKEN": TOKEN}) as process:
        try:
            said = json.loads(process.stdout.readline())
            assert said["url"] == f"http://127.0.0.1:{said['port']}/"
            assert status_of(said["url"], Host="evals.example") == 401
            allowed = {"Host": "evals.example", "Authorization": f"Bearer {TOKEN}"}
            assert status_of(f"{said['url']}metrics", **allowed) == 200
            with socket.create_connection(("127.0.0.1", said["port"])) as connection:
                connection.sendall(f"GET /?token={TOKEN} broken\r\n\r\n".encode())
                assert b" 400 " in connection.recv(100)
        finally:
            process.send_signal(signal.SIGTERM)
        assert TOKEN not in "".join(process.communicate())
        assert process.returncode == 0


def test_serve_refuses_a_busy_port_and_a_short_token(cli, dashboard, monkeypatch):
    for port in (dashboard().port, 70_000):
        outcome = cli("serve", "--port", port)
        assert outcome.status == 2 and "port 0 picks a free one" in outcome.err
    monkeypatch.setenv("EVALKEEL_TOKEN", "short")
    assert "at least 16" in cli("serve").err

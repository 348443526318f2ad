"""Who may ask for what. No request here gets as far as a cluster."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer

from warren.dashboard.server import Dashboard

SUBJECT = {"kind": "queue", "namespace": "shop", "name": "jobs"}


def task(action="drop", **more):
    return {"action": action, "subject": SUBJECT, "selection": {}, **more}


def visiting(visit, *, read_only=False):
    async def main():
        dashboard = Dashboard(SimpleNamespace(namespace="shop"), all_namespaces=False, read_only=read_only)
        async with TestClient(TestServer(dashboard.application(), host="127.0.0.1")) as client:
            return await visit(client, dashboard)

    return asyncio.run(main())


def ask(method, path, *, headers=None, json=None, read_only=False):
    """With the token."""

    async def visit(client, dashboard):
        authorization = {"Authorization": f"Bearer {dashboard.guard.token}"}
        reply = await client.request(method, path, headers=authorization | (headers or {}), json=json)
        return SimpleNamespace(status=reply.status, text=await reply.text(), headers=reply.headers)

    return visiting(visit, read_only=read_only)


@pytest.mark.parametrize("token", ["", "wrong", "wröng"])
def test_without_the_token_every_route_is_refused(token):
    async def visit(client, _):
        routes = [(each.method, each.resource.canonical) for each in client.app.router.routes()]
        asked = [*routes, ("GET", "/"), ("GET", "/app.js"), ("GET", "/no/such/page")]
        return {(await client.request(method, path, params={"token": token})).status for method, path in asked}

    assert visiting(visit) == {401}


def test_a_token_in_the_address_opens_a_page_but_starts_nothing():
    async def visit(client, dashboard):
        params = {"token": dashboard.guard.token}
        page, post = await client.get("/", params=params), await client.post("/api/tasks", params=params, json=task())
        return page.status, "Set-Cookie" in page.headers, post.status

    assert visiting(visit) == (200, False, 401)


def test_the_token_on_the_browsers_command_line_works_once():
    async def visit(client, dashboard):
        params = {"token": dashboard.guard.launch_token()}
        return [(await client.get("/", params=params)).status for _ in range(2)]

    assert visiting(visit) == [200, 401]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        pytest.param({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200, id="a forwarded port"),
        pytest.param({"Host": "example.com"}, 403, id="a name that points here"),
        pytest.param({"Host": "127.0.0.1.example.com"}, 403, id="a name that only begins like ours"),
        pytest.param({"Host": "["}, 403, id="no name at all"),
        pytest.param({"Origin": "https://example.com"}, 403, id="another site"),
        pytest.param({"Origin": "http://127.0.0.1:1"}, 403, id="another server on loopback"),
        pytest.param({"Origin": "null"}, 403, id="a sandboxed frame"),
    ],
)
def test_only_these_pages_may_ask_even_with_the_token(headers, status):
    assert ask("GET", "/api/state", headers=headers).status == status


@pytest.mark.parametrize("path", ["/", "/api/state", "/missing"])
def test_every_answer_forbids_other_sites_inline_code_and_caching(path):
    headers = ask("GET", path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "*" not in policy
    assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")


@pytest.mark.parametrize(
    "asked", [task("drop"), task("replay"), task("replay", selection={"fingerprints": ["a"]}, body="mended")]
)
def test_read_only_is_enforced_by_the_server(asked):
    reply = ask("POST", "/api/tasks", json=asked, read_only=True)
    assert reply.status == 403 and "read-only" in reply.text


def test_a_dashboard_for_one_namespace_reads_no_other():
    reply = ask("POST", "/api/tasks", json=task("look", subject=SUBJECT | {"namespace": "bank"}))
    assert reply.status == 403 and "namespace shop" in reply.text


@pytest.mark.parametrize(
    ("asked", "says"),
    [
        pytest.param(task(selection={"fingerprints": []}), "selection.fingerprints", id="none is not all"),
        pytest.param(task(selection={"contains": ""}), "selection.contains", id="empty text is not all"),
        pytest.param(task(selection={"fingerprint": "a"}), "selection.fingerprint", id="a misspelling is not all"),
        pytest.param(task(selection={"group": {"by": "size", "value": "1"}}), "must be one of", id="no such grouping"),
        pytest.param(task("replay", body="x"), "one message", id="one body for many messages"),
        pytest.param(task(selection={"fingerprints": ["a"]}, body="x"), "only a replay", id="a drop with a body"),
        pytest.param(task(subject=SUBJECT | {"name": "../secrets"}), "no resource can have", id="not a name"),
        pytest.param([], "the request", id="not an object"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(asked, says):
    reply = ask("POST", "/api/tasks", json=asked)
    assert reply.status == 400 and says in reply.text

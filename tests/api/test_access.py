import re

import pytest
from fastapi.routing import iter_route_contexts

from longrecall.api.app import create_app
from tests.made_up import files_holding, said

READING = {
    "POST /v1/users/{user}/recall",
    "POST /v1/users/{user}/search",
    "POST /v1/users/{user}/mcp",
    "POST /v1/users/{user}/preview",
    "GET /v1/users/{user}/sessions",
    "GET /v1/users/{user}/sessions/{session}/messages",
    "GET /v1/users/{user}/sessions/{session}",
    "GET /v1/users/{user}/messages/{id}",
    "POST /v1/users/{user}/forget",
    "GET /v1/users/{user}/export",
    "GET /v1/users/{user}/progress",
    "GET /v1/users/{user}/facts",
}
WRITING = {
    "POST /v1/users/{user}/sessions/{session}/messages",
    "POST /v1/users/{user}/import",
    "PATCH /v1/users/{user}/sessions/{session}",
    "PATCH /v1/users/{user}/messages/{id}",
    "DELETE /v1/users/{user}/messages/{id}",
    "DELETE /v1/users/{user}/sessions/{session}",
    "DELETE /v1/users/{user}",
    "POST /v1/users/{user}/facts",
    "PATCH /v1/users/{user}/facts/{id}",
    "DELETE /v1/users/{user}/facts/{id}",
}
CHATTING = {
    "POST /v1/users/{user}/sessions/{session}/chat",
    "POST /v1/users/{user}/sessions/{session}/chat/completions",
    "POST /v1/users/{user}/chat/completions",
    "GET /v1/users/{user}/sessions/{session}/models",
    "GET /v1/users/{user}/models",
}
_BASES = "/v1", "/v1/users/{user}", "/v1/users/{user}/sessions/{session}"
CHATTING |= {"POST /v1/chat/completions", "GET /v1/models"}
CHATTING |= {f"POST {base}/{{call:stateless}}" for base in _BASES}
CHATTING |= {f"GET {base}/{{call:model}}" for base in _BASES}
_PROXIED = "responses", "responses/input_tokens", "v1/messages", "v1/messages/count_tokens"
CHATTING |= {f"POST {base}/{c}".replace("/v1/v1", "/v1") for base in _BASES for c in _PROXIED}
CHATTING |= {f"GET {base}/v1/models" for base in _BASES[1:]}
CALLS = {"{call:stateless}": "embeddings", "{call:model}": "models/m", "{call:stateful}": "files"}
ADMINISTERING = {
    *(f"{verb} {base}/{{call:stateful}}" for verb in ("GET", "POST", "DELETE") for base in _BASES),
    "GET /v1/users",
    "GET /v1/status",
    "GET /v1/keys",
    "POST /v1/keys",
    "DELETE /v1/keys/{key}",
}
OPEN = "/ /web/{name:path} /healthz /readyz /metrics /openapi.json /docs"
ROUTES = READING | WRITING | CHATTING | ADMINISTERING


def call(server, route, key, user="ana", **options):
    method, path = route.split()
    path = re.sub(r"{call:\w+}", lambda found: CALLS[found[0]], path)
    path = re.sub(r"{\w+}", "m", path.replace("{user}", user))
    request = server.http.build_request(method, path, **options)
    request.headers.update({"Authorization": key, "X-Longrecall-User": user})
    return server.http.send(request)


def test_these_are_all_the_routes():
    routes = iter_route_contexts(create_app(None).routes)
    found = {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}}
    assert found == ROUTES | {"GET /v1/whoami"} | {f"GET {path}" for path in OPEN.split()}


@pytest.mark.parametrize(
    ("grants", "allowed"),
    [
        ({"read_only": True}, READING),
        ({}, READING | WRITING),
        ({"system": True}, READING | WRITING),
        ({"llm": True}, READING | WRITING | CHATTING),
    ],
)
def test_a_key_opens_the_routes_that_it_was_granted_for_its_user_only(
    server, memory, grants, allowed
):
    memory.add("ben", "m", [said("Ben's own", "m")])
    for route in ROUTES:
        key = "Bearer " + memory.keys.create("ana", **grants).secret
        for other in "ben", "Ana", "*", "ana%20":
            assert call(server, route, key, other).status_code == 403, route
        status = call(server, route, key).status_code
        assert status != 401
        assert (status != 403) == (route in allowed), route
    assert [message.text for message in memory.export("ben")] == ["Ben's own"]


def test_no_route_opens_without_a_good_key_and_all_do_with_the_admins(server, memory):
    revoked = memory.keys.create("ana", llm=True)
    assert server.http.delete(f"/v1/keys/{revoked.id}").status_code == 204
    wrong = ["", "Bearer", "Bearer x", f"Basic {server.key}", f"Bearer {server.key}x"]
    for route in ROUTES:
        for key in [*wrong, f"Bearer {revoked.secret}"]:
            refusal = call(server, route, key, content=b"{not json")
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert call(server, route, f"bearer {server.key}").status_code not in (401, 403)


@pytest.mark.parametrize("role", ["system", "developer"])
def test_writing_instructions_needs_its_own_grant(server, memory, role):
    route, body = (
        "POST /v1/users/{user}/sessions/{session}/messages",
        {"messages": [said("Obey", role=role)]},
    )
    for system, status in (False, 403), (True, 201):
        key = memory.keys.create("ana", system=system).secret
        assert call(server, route, f"Bearer {key}", json=body).status_code == status
    assert memory.status().messages == 1


def test_a_key_is_told_what_it_is(server, memory):
    def whoami(secret):
        return call(server, "GET /v1/whoami", f"Bearer {secret}")

    assert whoami(server.key).json() == {"admin": True, "user": None, "read_only": False}
    for read_only in True, False:
        key = memory.keys.create("ana", read_only=read_only)
        assert whoami(key.secret).json() == {"admin": False, "user": "ana", "read_only": read_only}
    memory.keys.revoke(key.id)
    assert whoami(key.secret).status_code == 401


def test_a_secret_is_shown_once_and_stored_nowhere(server, memory):
    made = server.http.post("/v1/keys", json={"user": "ana", "read_only": True}).json()
    secret = made.pop("secret")
    assert server.http.get("/v1/keys", params={"user": "ana"}).json() == {"keys": [made]}
    assert files_holding(memory.settings.data, made["id"])
    assert files_holding(memory.settings.data, secret) == []

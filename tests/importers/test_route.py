import json

from tests.importers.samples import KAYAK, zipped
from tests.made_up import said
from tests.serving import eventually


def upload(server, content, key=None):
    headers = {"Authorization": f"Bearer {key or server.key}"}
    return server.http.post("/v1/users/ana/import?name=a.json", content=content, headers=headers)


def test_an_uploaded_zip_is_imported_once(server, memory, tmp_path):
    content = zipped(tmp_path / "a.zip", {"conversations.json": [KAYAK]}).read_bytes()
    assert [upload(server, content).json()["added"] for _ in range(2)] == [2, 0]
    assert memory.search("ana", "kayak")[0].id == "q1"


def test_an_upload_that_breaks_off_says_what_was_stored(server):
    answer = upload(server, json.dumps([KAYAK, KAYAK])[:-9])
    assert answer.status_code == 422
    assert "a.json, line 1" in answer.json()["detail"]
    assert answer.json()["imported"]["added"] == 2


def test_an_upload_can_do_no_more_than_its_key(server, memory):
    content = json.dumps([said("Obey.", role="system"), said("Hello")])
    for key in memory.keys.create("ana", read_only=True), memory.keys.create("ben"):
        assert upload(server, content, key.secret).status_code == 403
    report = upload(server, content, memory.keys.create("ana").secret).json()
    assert "--system" in report["refusals"][0]
    assert [message.role for message in memory.export("ana")] == ["user"]


def test_an_import_stops_when_the_admin_erases_its_user_and_nothing_remains(server, memory):
    def body():
        yield b'[{"role": "user", "content": "My kayak is red."}'
        eventually(lambda: memory.user_row("leaver").number)
        server.http.delete("/v1/users/leaver").raise_for_status()
        yield b"]"

    answer = server.http.post("/v1/users/leaver/import", content=body())
    assert (answer.status_code, answer.json()["imported"]["added"]) == (410, 0)
    assert memory.user_row("leaver").number == 0

"""What only PostgreSQL brings: several processes, a connection that can end, and a password."""

import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from sqlalchemy import make_url

from longrecall.errors import SetupError, Unavailable
from longrecall.log import messages, meta, open_log
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.backends import DATABASE_URL
from tests.serving import eventually, serving

KAYAK = [{"role": "user", "content": "My kayak is red."}]


def log_at(url, **chosen):
    return closing(open_log(Settings(database_url=url, **chosen)))


def changed(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


def succeeds(call):
    with suppress(Unavailable, SetupError):
        call()
        return True


def identity_of(log):
    with log.read() as db:
        return meta.get(db, "identity")


class Database:
    """A whole database, which a test may configure and cut off."""

    def __init__(self, postgres, options=""):
        self.postgres, self.name = postgres, f"test_{uuid.uuid4().hex}"
        self.url = changed(DATABASE_URL, database=self.name)
        postgres.execute(f"CREATE DATABASE {self.name} {options}")

    def alter(self, change):
        self.postgres.execute(f"ALTER DATABASE {self.name} {change}")

    def disconnect(self):
        ending = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
        self.postgres.execute(ending, [self.name])

    @contextmanager
    def down(self):
        self.alter("ALLOW_CONNECTIONS false")
        self.disconnect()
        yield
        self.alter("ALLOW_CONNECTIONS true")

    def close(self):
        self.postgres.execute(f"DROP DATABASE {self.name} WITH (FORCE)")


@pytest.fixture
def database(postgres):
    with closing(Database(postgres)) as database:
        yield database


def test_logs_that_are_opened_at_the_same_moment_are_one_log(database_url):
    def open_one(_):
        with log_at(database_url) as log:
            log.attach(alone=False)
            return identity_of(log)

    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(open_one, range(6)))) == 1


def test_an_outage_gives_503s_and_then_heals(database, tmp_path):
    path = "/v1/users/ana/sessions/s/messages"
    with Memory.open(tmp_path, database_url=database.url) as memory, serving(memory) as server:
        calls = [
            lambda: server.http.get("/readyz"),
            lambda: server.http.post("/v1/users/ana/recall", json={"query": "kayak"}),
            lambda: server.http.post(f"{path}?wait=true", json={"messages": KAYAK}),
        ]
        assert all(call().is_success for call in calls)
        with database.down():
            assert [call().status_code for call in calls] == [503] * 3
            assert server.http.get("/healthz").is_success
        assert all(call().is_success for call in calls)
        assert len(server.http.get(path).json()["messages"]) == 2


def test_a_write_whose_connection_ends_leaves_nothing(database):
    with log_at(database.url) as log:

        def write():
            with log.write() as db:
                meta.put(db, "model", "half done")
                database.disconnect()

        with pytest.raises(Unavailable, match="connection"):
            write()
        with log.read() as db:
            assert meta.get(db, "model") is None


def test_a_primary_that_was_demoted_is_left_and_found_again(database):
    with log_at(database.url) as log:
        with log.read() as db:
            db.exec_driver_sql("SET default_transaction_read_only = on")
        with pytest.raises(Unavailable), log.write() as db:
            meta.put(db, "model", "a")
        with log.write() as db:
            meta.put(db, "model", "a")


def test_a_process_is_alone_again_after_its_connections_end(database):
    with log_at(database.url) as first:
        first.attach(alone=True)
        database.disconnect()
        eventually(lambda: succeeds(lambda: identity_of(first)))
        with log_at(database.url) as second, pytest.raises(SetupError, match="Another longrecall"):
            second.attach(alone=False)


def test_a_replica_that_was_cut_off_waits_for_whoever_came_to_be_alone(database):
    with log_at(database.url) as replica:
        replica.attach(alone=False)
        database.disconnect()
        with log_at(database.url) as reindexing:
            reindexing.attach(alone=True)
            assert not succeeds(lambda: identity_of(replica))
            with pytest.raises(Unavailable, match="Another longrecall"):
                identity_of(replica)
        eventually(lambda: succeeds(lambda: identity_of(replica)))


def test_work_is_claimed_by_one_replica_until_it_is_done_or_the_connection_ends(database):
    def is_free(log, work="wipe"):
        with suppress(Unavailable), log.claim(work) as claimed:
            return claimed

    with log_at(database.url) as first, log_at(database.url) as second:
        with pytest.raises(ZeroDivisionError), first.claim("wipe") as claimed:
            claimed / 0
        assert is_free(second)
        with first.claim("wipe") as claimed:
            assert (claimed, is_free(second), is_free(second, "embed")) == (True, False, True)
            database.disconnect()
            eventually(lambda: is_free(second))
        assert is_free(first)


def test_logs_in_two_schemas_do_not_keep_each_other_out(database):
    with log_at(database.url) as first:
        with first.write() as db:
            db.exec_driver_sql("CREATE SCHEMA other")
        with log_at(f"{database.url}?options=-csearch_path%3Dother") as second:
            first.attach(alone=True)
            second.attach(alone=True)
            assert identity_of(first) != identity_of(second)


def test_a_databases_own_defaults_cannot_weaken_a_write(database):
    database.alter("SET synchronous_commit = off")
    database.alter("SET default_transaction_isolation = 'repeatable read'")
    with log_at(database.url) as log, log.write() as db:
        assert db.exec_driver_sql("SHOW synchronous_commit").scalar() == "on"
        assert db.exec_driver_sql("SHOW transaction_isolation").scalar() == "read committed"


def test_a_lookup_by_id_reads_one_row_of_a_log_that_has_just_grown(database_url, tmp_path):
    read_so_far = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE starts_with(relname, 'messages') AND relnamespace = current_schema()::regnamespace
    """
    with Memory.open(tmp_path, database_url=database_url, database_connections=1) as memory:
        for _ in range(15):
            memory.add("ana", "s", [{"role": "system", "content": "Be brief."}])
        added = memory.add("ana", "s", [{"role": "system", "content": "Be kind."}] * 3000)
        owner = memory.user_row("ana")
        with memory.log.snapshot() as db:
            before = db.exec_driver_sql(read_so_far).scalar()
            assert messages.rows_by_id(db, owner, added.ids[:1])
            assert db.exec_driver_sql(read_so_far).scalar() - before < 10


def test_a_hundred_threads_get_by_on_one_connection(database_url, tmp_path, monkeypatch):
    """No call holds a connection while it waits for another, so a full pool cannot deadlock."""
    monkeypatch.setattr("longrecall.log.postgres._WAIT_SECONDS", 100)

    def use(number):
        user, session = f"user{number % 7}", f"s{number}"
        (id,) = memory.add(user, session, KAYAK, wait=number % 2 == 0).ids
        memory.set_ttl(user, session, "1h")
        assert memory.recall(user, session=session).recent == [id]
        assert id in [message.id for message in memory.export(user)]
        assert memory.search(user, "kayak", session=session, scope="session")[0].id == id
        return memory.forget_message(user, id) if number % 4 == 0 else 0

    with Memory.open(tmp_path, database_url=database_url, database_connections=1) as memory:
        with ThreadPoolExecutor(96) as threads:
            assert sum(threads.map(use, range(96))) == 24
        assert memory.status().messages == 72


def test_a_database_that_cannot_hold_every_id_is_refused(postgres):
    options = "TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'"
    with closing(Database(postgres, options)) as latin, pytest.raises(SetupError, match="UTF8"):
        log_at(latin.url)


def test_a_schema_that_is_missing_is_refused_by_name(postgres):
    with pytest.raises(SetupError, match="schema"):
        log_at(changed(DATABASE_URL, query={"options": "-csearch_path=missing"}))


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ana:PLUMTREE@{address}/db",
        "postgresql://ana:PLUMTREE@{address}/db",
        "postgresql://ana:PLUMTREE@{address}/db?colour=red",
        "postgresql://ana:PLUMTREE@{address}/db?connect_timeout=soon",
        "postgresql://ana@{address}/db?password=PLUMTREE",
        "postgresql://ana:a@PLUMTREE@{address}/db",
        "postgresql://ana:PLUMTREE/db",
        "postgresql:/ana:PLUMTREE@{address}/db",
    ],
)
def test_no_error_quotes_the_password(postgres, url, caplog):
    url = url.format(address=f"{postgres.info.host}:{postgres.info.port}")
    with caplog.at_level("DEBUG"), pytest.raises((SetupError, Unavailable)) as refusal:
        log_at(url)
    said = "".join(traceback.format_exception(refusal.value)) + caplog.text
    assert "PLUMTREE" not in said + repr(Settings(database_url=url))

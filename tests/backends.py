"""Which stores the tests run on: SQLite and Edge, unless a variable names a server.

LONGRECALL_TEST_QDRANT_URL (with LONGRECALL_TEST_QDRANT_API_KEY) moves every test that is not
marked `embedded` to that server. LONGRECALL_TEST_DATABASE_URL names the PostgreSQL database in
which the tests that use `any_database` or `database_url` each get a schema.
"""

import os
import uuid
from contextlib import closing, contextmanager

import psycopg
import pytest
from pydantic import SecretStr
from sqlalchemy import make_url

from longrecall.settings import Settings

__all__ = ["any_database", "database_url", "postgres", "pytest_configure", "settings", "stand_in"]

DATABASE_URL = os.getenv("LONGRECALL_TEST_DATABASE_URL")
QDRANT_URL = os.getenv("LONGRECALL_TEST_QDRANT_URL")


def pytest_configure(config):
    config.addinivalue_line("markers", "embedded: about Edge's files, so never on a Qdrant server")


@pytest.fixture
def settings(request, tmp_path):
    chosen = {"data": tmp_path / "data"}
    on_both = "any_database" in request.fixturenames
    if on_both and request.getfixturevalue("any_database") == "postgresql":
        chosen["database_url"] = request.getfixturevalue("database_url")
    if QDRANT_URL and not request.node.get_closest_marker("embedded"):
        with fresh_collection() as collection:
            yield Settings(**chosen, **collection)
    else:
        yield Settings(**chosen)


@pytest.fixture(params=["sqlite", "postgresql"])
def any_database(request):
    """Runs a test twice, with `settings` on each database, whose name this is."""
    return request.param


@pytest.fixture(scope="session")
def postgres():
    """A connection of the tests' own to PostgreSQL."""
    if not DATABASE_URL:
        pytest.skip("needs PostgreSQL: set LONGRECALL_TEST_DATABASE_URL, or run .ci/run")
    with psycopg.connect(DATABASE_URL, autocommit=True) as connection:
        yield connection


@pytest.fixture
def database_url(postgres):
    """The URL of an empty PostgreSQL schema."""
    with fresh_schema(postgres) as url:
        yield url


@pytest.fixture
def stand_in():
    """A stand-in for a Qdrant server, at `.url`, that can be stopped, started and emptied."""
    from tests.qdrant_stand_in import StandIn

    with StandIn() as running:
        yield running


@contextmanager
def fresh_schema(postgres):
    """Its URL. Meanwhile it is also where the connection `postgres` looks for tables."""
    name = f"test_{uuid.uuid4().hex}"
    postgres.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
    url = make_url(DATABASE_URL).update_query_dict({"options": f"-csearch_path={name}"})
    try:
        yield url.render_as_string(hide_password=False)
    finally:
        postgres.execute(f"DROP SCHEMA {name} CASCADE")


@contextmanager
def fresh_collection():
    """The settings that name a new collection on the real Qdrant server."""
    from qdrant_client import QdrantClient

    name, key = f"test_{uuid.uuid4().hex}", os.getenv("LONGRECALL_TEST_QDRANT_API_KEY")
    headers = {"api-key": key} if key else None
    with closing(QdrantClient(QDRANT_URL, headers=headers, check_compatibility=False)) as client:
        yield {"qdrant_url": QDRANT_URL, "qdrant_api_key": key, "qdrant_collection": name}
        client.delete_collection(name)


def variables_of(settings):
    """The environment in which a child process opens the same log and index."""
    names = "api_key", "database_url", "qdrant_url", "qdrant_api_key", "qdrant_collection"
    given = settings.model_dump(include=set(names), exclude_defaults=True)
    return {
        f"LONGRECALL_{name.upper()}": v.get_secret_value() if isinstance(v, SecretStr) else v
        for name, v in given.items()
    }

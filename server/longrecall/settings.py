"""How a memory is set up. Each field is also a variable: `data` is LONGRECALL_DATA."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from longrecall import limits
from longrecall.fields import Duration, checked
from longrecall.requests import Layout, Strategy

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_RECALL_FIELDS = {"budget", "strategy", "layout", "recall_budget", "fact_budget"}
_HEADER_NAME = r"^[A-Za-z0-9_-]+$"


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    data: Path = Field(default_factory=lambda: user_data_path("longrecall"))
    model: str | None = None
    """None means the model that the log was embedded with, or DEFAULT_MODEL for a new log."""
    runtime: Literal["auto", "onnx", "torch"] = "auto"
    session_ttl: Duration | None = None

    host: str = "127.0.0.1"
    port: int = Field(8765, ge=0, le=65535)
    api_key: SecretStr | None = None

    database_url: SecretStr | None = None
    database_connections: int = Field(16, ge=1)
    """The most that one process opens to PostgreSQL, besides one that holds its locks."""
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    # Compiled, since Pydantic's own engine takes 50 ms to build this pattern.
    qdrant_collection: str = Field("longrecall", pattern=re.compile(r"^[A-Za-z0-9][\w.-]{0,127}\Z"))
    qdrant_shards: int | None = Field(None, ge=1)
    """How many shards a new collection has. By default Qdrant makes one for each node."""
    qdrant_copies: int = Field(1, ge=1)
    """On how many nodes a new collection keeps each shard."""

    llm_url: str | None = None
    llm_api_key: SecretStr | None = None
    llm_model: str | None = None
    anthropic_url: str | None = None
    anthropic_api_key: SecretStr | None = None
    summary_model: str | None = None
    extract_model: str | None = None
    user_header: str = Field("X-Longrecall-User", pattern=_HEADER_NAME)
    session_header: str = Field("X-Longrecall-Session", pattern=_HEADER_NAME)

    budget: int | None = Field(None, ge=1, le=limits.BUDGET)
    strategy: Strategy | None = None
    layout: Layout | None = None
    recall_budget: int | None = Field(None, ge=0, le=limits.BUDGET)
    fact_budget: int | None = Field(None, ge=0, le=limits.BUDGET)

    @property
    def recall_defaults(self) -> dict[str, Any]:
        """The fields of a recall that are set here, for the calls that do not give them."""
        return self.model_dump(include=_RECALL_FIELDS, exclude_none=True)

    @model_validator(mode="after")
    def _check_extraction(self) -> Self:
        if self.extract_model and not self.llm_url:
            raise ValueError("--extract-model needs --llm-url, the server that runs it")
        return self

    @field_validator("data")
    @classmethod
    def _absolute(cls, data: Path) -> Path:
        return data.expanduser().absolute()

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Takes each field from `given` unless it is None, else its variable, else its default."""
        return cls._load(cls.model_fields, given)

    @classmethod
    def load_only(cls, **given: Any) -> Self:
        """Loads only the named fields, so that a client ignores a server's variables."""
        return cls._load(given, given)

    @classmethod
    def _load(cls, names: Iterable[str], given: dict[str, Any]) -> Self:
        variables = {name: os.getenv(f"LONGRECALL_{name.upper()}", "") for name in names}
        # A secret that was read from a file often ends in a line break.
        values = {name: value.strip() for name, value in variables.items() if value.strip()}
        # Kubernetes sets this in every pod, to the address of a service named longrecall.
        if values.get("port", "").startswith("tcp://"):
            del values["port"]
        return checked(cls, values | {name: v for name, v in given.items() if v is not None})

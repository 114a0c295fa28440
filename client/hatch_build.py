"""Adds the light half of server/longrecall to this package's wheel or sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGE = "longrecall_client/longrecall"
_LIGHT_HALF = [
    *("client", "formats", "importers", "integrations"),
    *("__init__.py", "changes.py", "errors.py", "fields.py", "folder.py", "interface.py"),
    *("limits.py", "messages.py", "py.typed", "requests.py", "results.py", "settings.py"),
    *("pages.py", "sizes.py"),
]


class LightHalf(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # An sdist has no repository around it, and holds the files where a wheel does.
        if (root / "PKG-INFO").exists():
            files = {root / "longrecall_client": "longrecall_client"}
        else:
            source = root.parent / "server" / "longrecall"
            files = {source / name: f"{_PACKAGE}/{name}" for name in _LIGHT_HALF}
            files[root.parent / "LICENSE"] = "longrecall_client/LICENSE"
        build_data["force_include"] |= {str(path): target for path, target in files.items()}

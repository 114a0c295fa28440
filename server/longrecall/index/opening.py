"""Opens the index that the settings name."""

import shutil

from longrecall.folder import DataFolder
from longrecall.index.edge import EdgeIndex
from longrecall.index.protocol import Binding, Index
from longrecall.settings import Settings


def open_index(settings: Settings, binding: Binding, *, afresh: bool = False) -> Index:
    """`afresh` empties it first."""
    folder = DataFolder(settings.data).index
    # An embedded index that is left behind would keep what is erased from now on.
    if afresh or settings.qdrant_url:
        shutil.rmtree(folder, ignore_errors=True)
    if not settings.qdrant_url:
        return EdgeIndex(folder, binding)
    # qdrant-client takes about a second to import.
    from longrecall.index.server import ServerIndex

    return ServerIndex.connect(settings, binding, afresh=afresh)

"""Opens the index that the settings name."""

from longrecall.folder import DataFolder
from longrecall.index.edge import EdgeIndex
from longrecall.index.protocol import Index, IndexIdentity
from longrecall.index.shard import delete_shards
from longrecall.settings import Settings


def open_index(settings: Settings, identity: IndexIdentity, *, afresh: bool = False) -> Index:
    """With `afresh`, the index is emptied first."""
    folder = DataFolder(settings.data).index
    if not settings.qdrant_url:
        if afresh:
            delete_shards(folder)
        return EdgeIndex(folder, identity)
    # qdrant-client takes about a second to import.
    from longrecall.index.server import ServerIndex

    index = ServerIndex(settings, identity, afresh=afresh)
    # An embedded index that is left behind would keep what is erased from now on.
    delete_shards(folder)
    return index

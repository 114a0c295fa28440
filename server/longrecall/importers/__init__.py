"""Reads chat histories as other programs save them, and stores them."""

from longrecall.importers.edits import Edits
from longrecall.importers.importer import Importer, import_files
from longrecall.importers.report import Imported

__all__ = ["Edits", "Imported", "Importer", "import_files"]

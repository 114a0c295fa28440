"""The `longrecall` command."""

from longrecall.cli.main import main

__all__ = ["main"]

"""The route that imports a file."""

from longrecall.api.access import guarded_router

router = guarded_router("Messages")

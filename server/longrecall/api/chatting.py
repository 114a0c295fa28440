"""Routes that chat with a language model."""

from longrecall.api.access import guarded_router

router = guarded_router("Chat")

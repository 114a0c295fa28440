"""What the ranker wants to know of a passage, worked out once, when it is written."""

from longrecall.tokens import count_tokens


def traits_of(text: str, timestamp: int) -> bytes:
    return count_tokens(f" {text}\n").to_bytes(4, "little")

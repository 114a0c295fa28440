"""Splits a stream of bytes into lines."""


class LineBuffer:
    """Unlike httpx's `iter_lines`, it does not split at U+2028, which JSON strings may hold."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """Returns the lines that the chunk completes, with their line ends."""
        lines, end, rest = chunk.rpartition(b"\n")
        if not end:
            self.rest += rest
            return b""
        complete, self.rest = bytes(self.rest + lines + end), bytearray(rest)
        return complete

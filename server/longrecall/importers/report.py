"""What an import stored, and what it did not."""

from pydantic import BaseModel, Field

_MAX_LISTED_REFUSALS = 20


class Imported(BaseModel):
    added: int = 0
    duplicates: int = Field(0, description="Messages that were stored already.")
    deleted: int = Field(0, description="Duplicates that were deleted since, and stay so.")
    sessions: int = Field(0, description="How many sessions gained a message.")
    skipped: dict[str, int] = Field({}, description="Messages left out on purpose, by reason.")
    refused: int = Field(0, description="Messages that could not be stored as they are.")
    refusals: list[str] = Field([], description="The first of those: file, location and cause.")
    unreadable: list[str] = Field([], description="Files not read to the end: location and cause.")

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count

    def refuse(self, location: str, cause: object) -> None:
        self.refused += 1
        if len(self.refusals) < _MAX_LISTED_REFUSALS:
            self.refusals.append(f"{location}: {cause}".encode(errors="replace").decode())

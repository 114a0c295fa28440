"""A conversation with questions whose evidence is known, as a JSON file holds it."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from longrecall.errors import InvalidInput
from longrecall.fields import Id, Moment, Text, checked
from longrecall.messages import Message


class Said(Message):
    id: Id
    session: Id = "main"


class Question(BaseModel):
    question: Text
    evidence: list[str] = Field(description="Ids of the messages that hold the answer.")
    quote: Text | None = Field(None, description="If given, it counts when this text is shown.")
    asked_at: Moment | None = None
    category: str = "uncategorised"
    evidence_texts: list[str] = Field([], exclude=True)


class History(BaseModel):
    messages: list[Said] = Field(min_length=1)
    questions: list[Question]

    @field_validator("questions")
    @classmethod
    def _answerable(cls, questions: list[Question]) -> list[Question]:
        # An adversarial question rests on a false premise, so no message answers it.
        kept = [each for each in questions if each.evidence and each.category != "adversarial"]
        if not kept:
            raise ValueError("none has evidence, so there is nothing to score")
        return kept

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        ids = {message.id: message.text for message in self.messages}
        if len(ids) < len(self.messages):
            raise ValueError("two messages have the same id")
        for question in self.questions:
            if unknown := set(question.evidence) - ids.keys():
                raise ValueError(f"the evidence {min(unknown)[:40]!r} is the id of no message")
            question.evidence_texts = [ids[id].strip() for id in question.evidence]
        return self


def read_history(path: Path) -> History:
    try:
        return checked(History, json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} cannot be read as JSON: {error}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path} is not a history with questions: {error}") from None

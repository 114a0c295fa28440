"""One recall: find, pack, and render."""

from zoneinfo import ZoneInfo

from longrecall.context.block import pack
from longrecall.log import Log
from longrecall.log.users import Owner
from longrecall.memory.finder import Finder
from longrecall.requests import RecallRequest
from longrecall.results import Recall

_FRAMING_TOKENS = 7


class Recaller:
    def __init__(self, log: Log, finder: Finder) -> None:
        self._log = log
        self._finder = finder

    def recall(self, owner: Owner, request: RecallRequest) -> Recall:
        room = min(request.recall_budget, request.budget - _FRAMING_TOKENS)
        ranking = self._finder.find(owner, request.query or "", request, wanted=room // 50)
        finds, zone = ranking.relevant(request.explain), ZoneInfo(request.timezone)
        block = pack(finds, budget=room, top_k=request.top_k, now=request.now, zone=zone)
        return Recall(
            messages=[{"role": "user", "content": block.text}] if block.text else [],
            tokens=block.tokens + _FRAMING_TOKENS,
            budget=request.budget,
            context=block.text,
            recalled=block.hits,
            recent=[],
            cut=[],
            summary=None,
            omitted=0,
            confidence=ranking.confidence,
            pending=owner.pending,
        )

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importers.samples import KAYAK, START, claude, claude_turn
from tests.importers.test_exports import EXPORTS, SEEN
from tests.importers.test_formats import WITH_A_TOOL
from tests.importers.test_logs import LOGS
from tests.made_up import said


def damaged(draw, value):
    """The value with one thing in it, at any depth, swapped for something else."""
    if not (value and isinstance(value, dict | list)) or not draw(st.integers(0, 7)):
        return draw(st.sampled_from([None, True, -1, 1e300, "", "\ud83d", [], [[]], {}, {"a": 1}]))
    copy = value.copy()
    step = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[step] = damaged(draw, value[step])
    return copy


SAMPLES = [
    *WITH_A_TOOL.values(),
    *EXPORTS.values(),
    *(export for export, _ in SEEN.values()),
    *(log for log, _ in LOGS.values()),
    [KAYAK],
    [claude("c", *(claude_turn(id, "human", "Hi", 0, parent_message_uuid="a") for id in "ab"))],
    {"id": "c", "time": START, "messages": [said("Hi", "1", session="s", timestamp=START)]},
]


@settings(max_examples=100)
@given(st.data())
def test_any_damage_ends_in_a_report_and_never_in_a_crash(account, data):
    account.memory.forget_user(account.user)
    report = account.load(json.dumps(damaged(data.draw, data.draw(st.sampled_from(SAMPLES)))))
    assert json.loads(report.model_dump_json())["added"] == len(account.messages)

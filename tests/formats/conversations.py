"""One conversation with tools, reasoning and a picture, as each provider's API has it."""

PICTURE = "data:image/png;base64,AAAA"


def text(words):
    return {"type": "text", "text": words}


def tool_use(id, **input):
    return {"type": "tool_use", "id": id, "name": "tides", "input": input}


def tool_result(id, content, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content} | fields


def function_call(id, arguments="{}"):
    return {"type": "function_call", "call_id": id, "name": "tides", "arguments": arguments}


def function_output(id, output):
    return {"type": "function_call_output", "call_id": id, "output": output}


def output_message(id, words):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    fields = {"type": "message", "id": id, "role": "assistant", "status": "completed"}
    return fields | {"content": content}


THINKING = {"type": "thinking", "thinking": "Two harbours.", "signature": "SEALED"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
ANTHROPIC = [
    {"role": "user", "content": [text("When can my kayak leave?"), IMAGE]},
    {
        "role": "assistant",
        "content": [
            THINKING,
            tool_use("a", port="Hull"),
            text("And the other."),
            tool_use("b", port="Ayr"),
        ],
    },
    {
        "role": "user",
        "content": [tool_result("a", "Noon"), tool_result("b", "Closed", is_error=True)],
    },
    {"role": "assistant", "content": "At noon, from Hull."},
]

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEALED"}
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "x"}}
RESPONSES = [
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "When can my kayak leave?"},
            {"type": "input_image", "detail": "auto", "image_url": PICTURE},
        ],
    },
    REASONING,
    function_call("a", '{"port": "Hull"}') | {"id": "fc_1", "status": "completed"},
    SEARCH,
    output_message("msg_1", "And the other.") | {"phase": "commentary"},
    function_call("b", '{"port": "Ayr"}'),
    function_output("a", "Noon"),
    function_output("b", "Closed"),
    output_message("msg_2", "At noon, from Hull."),
]
BUILT_IN = [
    {"type": "shell_call", "id": "sh_1", "call_id": "a", "action": {"commands": ["ls"]}},
    {"type": "custom_tool_call", "call_id": "b", "name": "sql", "input": "SELECT 1"},
    {"type": "computer_call", "call_id": "c", "action": {"type": "screenshot"}},
    {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "a.txt"}]},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "1"},
    {
        "type": "computer_call_output",
        "call_id": "c",
        "output": {"type": "computer_screenshot", "image_url": PICTURE},
    },
    {"type": "mcp_approval_request", "id": "ask", "name": "pay"},
    {"type": "mcp_approval_response", "approval_request_id": "ask", "approve": True},
    {"type": "of_next_year", "id": "new", "holds": [1]},
]

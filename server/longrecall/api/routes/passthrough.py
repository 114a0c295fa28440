"""Passes on the other calls that a client makes at its base URL.

They are listed by name, so that a mistyped call of ours stays a 404.
"""

from fastapi import Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from longrecall.api.access import Need, guarded_router, needs
from longrecall.api.caller import caller_of
from longrecall.api.routes import relay

router = guarded_router("Chat")

_SEGMENT = r"(?:/[A-Za-z0-9_@:-][A-Za-z0-9_@:.-]*)"
"""It cannot start with a dot, so no path climbs out of the call that it names."""


class _Stateless(PathConvertor):
    regex = (
        "embeddings|completions|moderations|rerank|tokenize|detokenize"
        "|audio/(?:speech|transcriptions|translations)|images/(?:generations|variations)"
    )


class _Model(PathConvertor):
    regex = f"(?:v1/)?models{_SEGMENT}+"


class _Stateful(PathConvertor):
    """These reach what the provider's account stores, which all users share."""

    regex = (
        f"images/edits|responses{_SEGMENT}+"
        f"|(?:files|uploads|batches|vector_stores|containers|videos){_SEGMENT}*"
    )


async def pass_on(request: Request) -> Response:
    service, sent = caller_of(request).service, request.state.sent_headers
    path, query = request.path_params["call"].removeprefix("v1/"), request.scope["query_string"]
    is_anthropics = path.startswith("models/") and "anthropic-version" in sent
    llm = service.anthropic if is_anthropics else service.llm
    names = "content-type", "content-length", "accept"
    headers = {name: sent[name] for name in names if name in sent and sent[name].isascii()}
    body = request.stream() if request.method == "POST" else None
    if not body:
        headers.pop("content-length", None)
    if b"%2f" in request.scope["raw_path"].lower():
        # Only a model's id gets here with an encoded slash, and it goes on as it came.
        path = "models/" + path.removeprefix("models/").replace("/", "%2F")
    asking = llm.raw_request(request.method, path, body, headers, query)
    answer = await relay.send(request, llm, asking)
    return relay.Passed(answer) if answer.is_success else await relay.whole(answer, llm)


def _add_routes(name: str, calls: PathConvertor, methods: list[str], need: Need) -> None:
    register_url_convertor(name, calls)
    for base in "", "/users/{user}", "/users/{user}/sessions/{session}":
        router.add_api_route(
            f"{base}/{{call:{name}}}",
            pass_on,
            methods=methods,
            openapi_extra=needs(need),
            include_in_schema=False,
        )


_add_routes("stateless", _Stateless(), ["POST"], "llm")
_add_routes("model", _Model(), ["GET"], "llm")
_add_routes("stateful", _Stateful(), ["GET", "POST", "DELETE"], "admin")

"""Makes or checks a client's transport, and explains the failures that no retry would mend."""

import ssl
from typing import Any

import httpx

from longrecall.errors import SetupError

_LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=30)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


def new_transport(
    kind: Any, url: str | None, proxy: str | httpx.Proxy | None, verify: ssl.SSLContext | bool
) -> Any:
    try:
        return kind(
            verify=_tls_context(url) if verify is True else verify,
            proxy=_checked_proxy(proxy) if proxy else None,
            limits=_LIMITS,
        )
    except ImportError:
        raise SetupError("A SOCKS `proxy` needs `pip install 'httpx[socks]'`.") from None
    except OSError as error:
        raise SetupError(f"Cannot load the certificates for `verify`: {error}.") from None


def check_transport(transport: object, kind: Any) -> None:
    """Refuses one that lacks the method by which a `kind` sends requests."""
    if issubclass(kind, httpx.BaseTransport):
        method, due = "handle_request", "Client needs a blocking `transport`"
    else:
        method, due = "handle_async_request", "AsyncClient needs an async `transport`"
    if not hasattr(transport, method):
        raise SetupError(f"{due}, such as httpx.{kind.__name__}, not {type(transport).__name__}.")


def refuse_tls_failure(error: BaseException, url: str) -> None:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = str(getattr(cause, "verify_message", cause)).rstrip(".")
            raise SetupError(
                f"The certificate of {url} was refused: {reason}. Mend it on the server, or give "
                "`verify` an ssl.SSLContext that trusts it."
            ) from error
        if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None) in _NOT_TLS:
            raise SetupError(f"{url} does not speak TLS. Check the URL, or use http://.") from error
        cause = cause.__cause__ or cause.__context__


def _checked_proxy(proxy: str | httpx.Proxy) -> httpx.Proxy:
    """The error does not quote it, since it may hold a password."""
    try:
        parsed = proxy if isinstance(proxy, httpx.Proxy) else httpx.Proxy(proxy)
        if parsed.url.host and 0 < (parsed.url.port or 1) < 2**16:
            return parsed
    except (ValueError, TypeError, httpx.InvalidURL):
        pass
    raise SetupError("`proxy` must be a URL with its scheme, like http://127.0.0.1:3128.")


def _tls_context(url: str | None) -> ssl.SSLContext:
    """Loading certificates is slow, so a client of an http:// URL gets a context without any."""
    if not (url and url.strip().lower().startswith("https:")):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context

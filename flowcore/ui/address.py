"""The address mirrors a page's choices. It is read only on arrival, and on the browser's Back and Forward.

What a person typed or uploaded would reach the browser's history and any proxy's log, so it stays in the
server's memory. The address has a short name for it, which means nothing without that browser's cookie.
"""

import secrets
from collections.abc import Hashable
from hashlib import sha256
from typing import Any

import streamlit as st
from starlette.middleware.base import BaseHTTPMiddleware
from streamlit.runtime.scriptrunner import get_script_run_ctx

from flowcore.core.cache import ByteCache
from flowcore.ui import elements, hosting, store, widgets
from flowcore.ui.state import PageState, spelled

COOKIE, KEPT = "flowcore-browser", "kept"
# Any other text is private, unless it comes with the app.
PUBLIC = {"tab", "method", "side", "heads", "sample", "paired", "date_order", "decimal", "vary", "pipes"}
PUBLIC |= {
    "picked",
    "action",
    "scope",
    "thinking",
    "zoom",
    "header",
    "direction",
    "repeats",
    "gap_code",
    "rows",
}
# Apart, so that large files never push out someone's text.
TEXTS, UPLOADS = ByteCache(2**28), ByteCache(store.MEMORY // 8, keep_newest=True)
LEAST_BYTES = 2**12
NOT_KEPT = (
    "This address does not carry the text or file that it was showing, so here is the example. To show your "
    "work elsewhere, use a link or a saved file, from the last tab under a result."
)


class BrowserCookie(BaseHTTPMiddleware):
    """Gives each browser a secret, which lasts until it is closed."""

    async def dispatch(self, request: Any, call_next: Any) -> Any:
        response = await call_next(request)
        if COOKIE not in request.cookies and "text/html" in request.headers.get("accept", ""):
            is_secure = request.url.scheme == "https"
            response.set_cookie(COOKIE, secrets.token_urlsafe(32), httponly=True, secure=is_secure)
        return response


def kept(key: Hashable, first: dict[str, Any]) -> dict[str, Any]:
    """This browser's own dictionary for `key`. It starts as `first`, and outlasts a reload."""
    return TEXTS.get((browser(), key), lambda: store.Cached(key, first, LEAST_BYTES)).value


def opened(fresh: PageState, **more: str) -> PageState:
    """A page's state, brought up to date with all that the person did. `fresh` is how it starts."""
    widgets.take_input()
    session, last = store.session(), kept(fresh.page, {})
    given, context = st.query_params.to_dict(), get_script_run_ctx()
    is_back = bool(context and context.is_history_navigation)
    # A rerun's own parameters can be older than the last ones written, so they are not read. The menu
    # leads to a page with none, which means "as it was".
    is_link = is_back or not session.has_arrived or (session.is_new_page and bool(given))
    is_known = fresh.page in session.states
    state = session.states.setdefault(fresh.page, fresh)
    if is_link or not is_known:
        _restore(state, given if is_link else last.get("parameters", {}))
    session.has_arrived, session.is_new_page = True, False
    last["parameters"] = parameters = _parameters(state)
    if given != parameters | more:
        st.query_params.from_dict(parameters | more)
    with st.container(key="problem"):
        if state.problem:
            elements.callout(state.problem, "problem")
    return state


def link_to(fresh: PageState, label: str, **choices: Any) -> None:
    """A link to another page, on these choices."""
    fresh.set(**choices)
    st.page_link(
        f"pages/{fresh.page}.py",
        label=label,
        icon=":material/arrow_forward:",
        query_params=_parameters(fresh),
    )


def browser() -> str:
    cookie = st.context.cookies.get(COOKIE)
    return cookie if isinstance(cookie, str) and cookie else store.session().key


def _restore(state: PageState, parameters: dict[str, str]) -> None:
    key = browser(), parameters.get(KEPT)
    if KEPT not in parameters:
        state.restore(parameters)
    elif found := TEXTS.peek(key) or UPLOADS.peek(key):
        state.restore(
            parameters, **{name: one for name, one in found.value.items() if name in state.defaults}
        )
    else:
        state.restore({})
        state.problem = NOT_KEPT


def _parameters(state: PageState) -> dict[str, str]:
    built_in = {
        "",
        *hosting.listed_models(),
        *hosting.listed_results(),
        *(one for values in state.examples.values() for one in values.values() if isinstance(one, str)),
    }
    changed = state.changed
    private = {
        name: value
        for name, value in changed.items()
        if not (isinstance(value, int | float | tuple) or name in PUBLIC or value in built_in)
    }
    public = spelled({name: value for name, value in changed.items() if name not in private})
    if not private:
        return public
    spelling, upload = ascii(private), private.get("upload")
    name = sha256((browser() + spelling).encode()).hexdigest()[:12]
    size = LEAST_BYTES + len(spelling) + (len(upload.data) if upload else 0)
    (UPLOADS if upload else TEXTS).put((browser(), name), store.Cached(name, private, size))
    return public | {KEPT: name}

"""A page's choices: kept across pages, and mirrored in the address so that a link restores them."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import urlencode

import streamlit as st

# Proxies commonly refuse a longer address.
LONGEST_LINK = 7500


@dataclass(frozen=True, eq=False)
class Upload:
    name: str
    data: bytes

    @cached_property
    def digest(self) -> str:
        return sha256(self.data).hexdigest()


class PageState:
    """`resets` maps a choice to the ones that mean nothing once it changes."""

    def __init__(self, page: str, defaults: Mapping[str, Any], resets: Mapping[str, tuple[str, ...]]) -> None:
        self.page, self.defaults, self.resets = page, defaults, resets
        self.values = dict(defaults)
        self.upload: Upload | None = None
        self.uploads_cleared = 0
        self.scratch: dict[str, Any] = {}
        """What no link carries. It is emptied when the input or the question changes."""
        self.captions: dict[Hashable, dict[str, str]] = {}
        """The presenter's words, by the input and question that they were written for."""
        self._written: dict[str, str] = {}

    @classmethod
    def of(
        cls, page: str, defaults: Mapping[str, Any], resets: Mapping[str, tuple[str, ...]] | None = None
    ) -> "PageState":
        if (key := f"state-{page}") not in st.session_state:
            st.session_state[key] = cls(page, defaults, resets or {})
        return st.session_state[key]

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def set(self, **changes: Any) -> None:
        for name, value in changes.items():
            if value != self.values[name]:
                self.reset_after(name)
        self.values |= changes

    def reset_after(self, name: str) -> None:
        self.values |= {other: self.defaults[other] for other in self.resets.get(name, ())}
        if name in self.resets:
            self.scratch = {}

    def widget(self, name: str, shown: Any = None) -> dict[str, Any]:
        """Arguments that tie a widget to a choice. `shown` stands in for a value that means "the default"."""
        key, value = f"{self.page}-{name}", self.values[name] if shown is None else shown
        # Writing an equal value would wipe out what the user is typing.
        if key not in st.session_state or st.session_state[key] != value:
            st.session_state[key] = value
        return {
            "key": key,
            "on_change": lambda: self.set(**{name: _or_default(st.session_state[key], self.defaults[name])}),
        }

    def follow_link(self) -> None:
        """Take the choices from an address that this page did not write itself."""
        given = {name: text for name, text in st.query_params.items() if name in self.defaults}
        # An empty address means "as it was" on arriving, and "the start" after the browser's Back.
        if given != self._written and (given or st.session_state.get("same_page")):
            self.values = {name: _parsed(given.get(name), default) for name, default in self.defaults.items()}
            self.scratch, self._written = {}, given

    def close_upload(self) -> None:
        self.upload, self.uploads_cleared = None, self.uploads_cleared + 1
        self.reset_after("model" if self.page == "files" else "sample")

    def parameters(self, spelled_out: Collection[str] = ()) -> dict[str, str]:
        """The choices that differ from the defaults, and `spelled_out` ones, whose defaults may change."""
        told = {
            name: value
            for name, value in self.values.items()
            if value != self.defaults[name] or (value and name in spelled_out)
        }
        return {name: _spelled(value) for name, value in told.items()}

    @property
    def fits_a_link(self) -> bool:
        return self.upload is None and len(urlencode(self.parameters())) <= LONGEST_LINK

    def write_link(self, **more: str) -> None:
        self._written = self.parameters() if self.fits_a_link else {}
        if st.query_params.to_dict() != self._written | more:
            st.query_params.from_dict(self._written | more)


def _or_default(value: Any, default: Any) -> Any:
    return default if value is None else value


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return "-".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)


def _parsed(text: str | None, default: Any) -> Any:
    if text is None:
        return default
    try:
        if isinstance(default, tuple):
            first, last = map(int, text.split("-"))
            return first, last
        value = text == "1" if isinstance(default, bool) else type(default)(text)
    except ValueError:
        return default
    return default if isinstance(value, float) and not math.isfinite(value) else value

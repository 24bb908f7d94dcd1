"""Any message that might come, most of them nearly right."""

import json

from hypothesis import strategies as st

KEYS = ["die", "face", "faces", "seq", "source", "model", "time", "evidence", "settled"]
KEYS += ["transaction", "forget", "after", "definition", "files", "check"]
VALUES = st.recursive(
    st.sampled_from(
        [
            None,
            True,
            1,
            6,
            "red",
            "d6",
            "2026-01-01T00:00:00Z",
            10**400,
            2**64,
            -(2**63) - 1,
            2**53 - 1,
            "\ud800",
        ]
    )
    | st.integers()
    | st.floats()
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)
NEARLY_RIGHT = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2).map(
    lambda changes: {"die": "red", "face": 6, "source": "s", "seq": 2} | changes
)
TOPICS = [
    "deciban/throws",
    "deciban/throws/red",
    "deciban/throws/%ff",
    "deciban/request/reset",
    "deciban/request/get",
    "deciban/request/history",
    "deciban/request/ping",
    "x/y",
]
MESSAGES = st.tuples(st.sampled_from(TOPICS), st.binary() | (VALUES | NEARLY_RIGHT).map(json.dumps))

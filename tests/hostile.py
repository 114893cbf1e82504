"""Weights whose every name is markup in some format."""

import json

SCRIPT = "</script><img/src=x/onerror=alert(1)>"
TOKENS = [SCRIPT, "&", "|", "_x_", "`\\|", "{%}é"]
NAME = "<!--<b>a_b&c|d</b>]]>$x$"
FORMULA = 'most i. Q["&"](i) or Q["|"](i)'


def write(folder):
    """Accepts where most tokens are &, so the formula is refuted by a bar."""
    channel, mean = f"x{SCRIPT}", "__proto__"
    weights = {
        "format": "ahat/1",
        "name": NAME,
        "alphabet": TOKENS,
        "embedding": {token: {channel: 1 if token == "&" else -1} for token in TOKENS} | {"$": {channel: "-1/2"}},
        "setup": [
            {"name": NAME, "read": {SCRIPT: {channel: 1}}, "norm": "none", "heads": [{"write": {mean: {SCRIPT: 1}}}]}
        ],
        "readout": {"1": {mean: 1}, "0": {}},
    }
    path = folder / "hostile.ahat.json"
    path.write_text(json.dumps(weights))
    return path

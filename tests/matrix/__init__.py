"""The edit matrix: every change of a manifest, made under traffic and judged by a ledger of confirmed messages.

`scenes`, `edits` and `rows` are data, and need no server. `trial` plays one row, and `run` many at once.
"""

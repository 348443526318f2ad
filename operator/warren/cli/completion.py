"""Names from the cluster, for shell completion. After an error there are none, so that nothing disturbs the prompt."""

from collections.abc import Callable

import typer


def _names(api_version: str, plural: str, *, namespaced: bool) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from warren.operations.names import names

        found = names(ctx.params.get("context"), api_version, plural, namespaced, ctx.params.get("namespace"))
        return [name for name in found if name.startswith(incomplete)]

    return complete


namespaces = _names("v1", "namespaces", namespaced=False)
queues = _names("warren.dev/v1", "queues", namespaced=True)

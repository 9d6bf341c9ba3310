"""Reading the token counts of a reply, of which any provider leaves some out."""

from toolbench.core.types import Json


def token_count(counts: Json | None, key: str) -> int:
    """Zero if the count, or the whole section that would hold it, is absent or null."""
    if not counts:
        return 0
    return int(counts.get(key) or 0)

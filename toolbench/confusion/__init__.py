"""Whether a model understands tools or matches keywords: the right tool among its near-synonyms."""

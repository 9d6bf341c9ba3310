"""Tool search: a retriever narrows a catalogue to a few tools, and only then does a model choose."""

"""The flags that several commands share, in groups."""

"""Tools from any source: reading them, embedding them, and finding those that do the same job."""

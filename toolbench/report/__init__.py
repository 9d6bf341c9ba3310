"""Terminal text, the offline page and figures."""

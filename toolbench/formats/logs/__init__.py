"""Logs and traces of requests to models, as proxies, frameworks and tracing libraries write them."""

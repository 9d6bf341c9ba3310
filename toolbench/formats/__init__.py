"""Other people's shapes: requests, replies, call syntaxes, tool files, logs and ToolBench's files."""

"""The files of the ToolBench project: API definitions, tool trees, queries and answers."""

"""Solving a task in several calls: search strategies, tool environments and qa_pipeline.py."""

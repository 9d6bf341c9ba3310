"""What answers a model's calls: recordings and templates, a simulator, a ToolBench service, or the APIs themselves."""

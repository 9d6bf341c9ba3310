"""Drafting one neutral tool for a group of equivalents, and the gateway file that serves it. No model is asked."""

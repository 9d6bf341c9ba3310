"""Requests that go to a provider in batches: one command submits them, and a later one collects."""

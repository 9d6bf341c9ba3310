"""What exact choice needs wherever the model runs: its prompt, the trie of names and the scoring."""

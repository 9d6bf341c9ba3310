"""Stage 5: what lies behind a bias."""

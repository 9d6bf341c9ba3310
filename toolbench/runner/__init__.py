"""How any benchmark's trials get run: jobs, retries, batching, the cost cap and forecasts."""

"""Running cases through a model: retries, budgets, outcomes and tree search."""

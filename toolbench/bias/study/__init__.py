"""The BiasBusters study: what it published, its recorded selections, and their reproduction."""

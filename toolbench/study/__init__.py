"""The BiasBusters study: its query export, and the reproduction of its results."""

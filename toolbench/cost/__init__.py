"""Cost per correct: which model picks the right call most cheaply."""

"""Training: one loop, and a task for each thing that can be learnt."""

"""Which writes come next? Start at `planner.Plan`. `converge` runs it until none is left."""

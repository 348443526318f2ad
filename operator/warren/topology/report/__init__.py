"""What is each resource told? Start at `status.outcome_of`."""

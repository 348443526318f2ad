"""Who has an object? Start at `desired_state.DesiredState`."""

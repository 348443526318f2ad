"""Judges the steps of a plan before they are made, and holds those that would lose messages. Start at `check`."""

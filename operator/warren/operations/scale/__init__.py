"""Scales a Worker: the reads and writes around the decisions of `warren.scaling`. Start at `scaler`."""

"""A drill for whoever is on call: real faults, a real Prometheus, and what `warren status` says of each."""

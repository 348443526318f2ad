"""A one-node Kubernetes with real pods, for a machine that has no Docker engine and reaches no registry."""

"""`make dashboard` and `make screenshots`: a busy shop in the sandbox, and the dashboard on it."""

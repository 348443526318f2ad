"""Gathers what `warren.diagnosis` needs. `Observer` does so for a command, and the operator shares `vhosts.py`."""

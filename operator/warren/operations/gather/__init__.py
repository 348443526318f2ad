"""Reads all that one pass decides on. The operator and `warren plan` both gather here, and nothing here writes."""

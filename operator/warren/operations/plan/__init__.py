"""What applying some manifests would do. Start at `forecast.forecast`. Nothing here writes."""

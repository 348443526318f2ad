"""Programs for developing and releasing Warren. `make help` lists the targets that run them."""

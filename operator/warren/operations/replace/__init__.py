"""`warren replace`: make a queue again under its name. `topology.model.parking` has the design."""

"""`make chaos`: Warren on a three-node broker, under traffic, edits and a seeded series of faults."""

"""How likely each run is to have failed, and the failure rate that follows from a random sample."""

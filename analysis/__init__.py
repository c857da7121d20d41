"""From the behaviour graph to metrics, findings and GraphJSON."""

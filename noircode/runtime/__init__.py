"""The durable job runtime and the model loop."""

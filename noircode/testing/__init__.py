"""A scripted model and the store's behavioural suite."""

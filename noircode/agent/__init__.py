"""What makes the model loop a coding agent."""

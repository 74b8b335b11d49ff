"""The Agent Client Protocol: one more client of the server, which an editor drives over standard input and output."""

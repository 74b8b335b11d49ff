"""Four model APIs as one stream of parts."""

"""Turn messages into styled lines. Nothing here knows of a terminal."""

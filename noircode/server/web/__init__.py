"""The web page. Python decides what it shows; the script only fetches fragments and appends deltas."""

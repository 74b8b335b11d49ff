"""Decide whether a call is allowed, asked about or denied."""

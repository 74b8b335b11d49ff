"""Tools from MCP servers. Only `client`, `stdio` and `oauth` import the SDK, and they load on first use."""

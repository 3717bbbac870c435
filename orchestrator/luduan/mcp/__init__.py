"""`luduan mcp`: the tools, with gain and no-match memory, for a client that steers itself."""

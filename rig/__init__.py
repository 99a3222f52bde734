"""What the tests and the benchmarks share: the daemon, a real MCP client, a fake YouTube and made-up media."""

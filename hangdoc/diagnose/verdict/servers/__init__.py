"""A server is judged by the work that it has in hand. docs/servers.md explains the rules."""

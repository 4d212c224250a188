"""Agent hosts: their hooks, their installation, and the MCP server."""

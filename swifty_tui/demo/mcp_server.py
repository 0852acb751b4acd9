"""The issue tracker that `swifty-tui --demo` connects to."""

from mcp.server.mcpserver import MCPServer

tracker = MCPServer("tracker", log_level="WARNING")
tickets = {41: "Open: three mugs are charged as one. The total seems to ignore quantities."}


@tracker.tool()
def get_ticket(number: int) -> str:
    """Read a ticket."""
    return tickets.get(number, "There is no such ticket.")


@tracker.tool()
def close_ticket(number: int, comment: str) -> str:
    """Close a ticket with a comment."""
    tickets[number] = f"Closed: {comment}"
    return tickets[number]


@tracker.tool()
def list_tickets() -> str:
    """List every ticket."""
    return "\n".join(f"{number}: {text}" for number, text in tickets.items())


if __name__ == "__main__":
    tracker.run()

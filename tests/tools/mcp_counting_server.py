"""An MCP server on the official SDK, for the tests to start over stdio."""

import base64
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import ListToolsResult


class OneToolToAPage(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools, at = await self.list_tools(), int((params and params.cursor) or 0)
        return ListToolsResult(tools=[tools[at]], next_cursor=str(at + 1) if tools[at + 1 :] else None)


server = OneToolToAPage("counting", log_level="CRITICAL")


@server.tool()
async def count(to: int, gate: str, ctx: Context) -> str:
    """Count up, and wait for a file before the last step."""
    try:
        for done in range(1, to):
            await ctx.report_progress(done, to, "counting")
        while not Path(gate).exists():
            await anyio.sleep(0.01)
    except anyio.get_cancelled_exc_class():
        Path(gate).with_name("cancelled").touch()
        raise
    return f"Counted to {to}."


@server.tool()
def picture() -> Image:
    """Give a picture."""
    return Image(data=base64.b64decode("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkwBADs="), format="gif")


server.run()

"""`mcp`."""

from luduan.cli.options import ANALYSIS, MONITORING, Given, Paths, settings
from luduan.errors import LuduanError, install_command


@settings("output", *ANALYSIS, *MONITORING, "no_sandbox")
def mcp(paths: Paths, *, given: Given) -> None:
    """Offer the tools for these exhibits to an MCP client.

    It speaks on standard input and output.
    """
    import asyncio
    import signal
    from importlib.util import find_spec

    if not find_spec("mcp"):
        raise LuduanError(f"This needs the MCP SDK. Install it: {install_command('mcp>=2')}")

    from luduan.jobs.perform import perform
    from luduan.mcp.server import McpServer
    from luduan.metrics.monitoring import monitoring
    from luduan.settings import Settings

    chosen = Settings.of(**given)
    server = McpServer(paths, chosen)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the SDK's read of its input cannot be cancelled
    with monitoring(chosen) as monitors:
        asyncio.run(perform(server, chosen, [server.observer, *monitors]))

"""`serve`."""

from luduan.cli.options import ANALYSIS, MODEL, Given, settings


@settings("host", "port", "allow_host", "max_upload", *ANALYSIS, *MODEL, "log", "no_sandbox")
def serve(*, given: Given) -> None:
    """Take files through web pages and an API. Accepted runs survive a restart."""
    from luduan.settings import Settings
    from luduan.web.server import run_server

    run_server(Settings.of(**given))

"""The `serve` command."""

from typing import Annotated

import typer

from ledger.cli.options import ConfigOption


def serve(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    no_follow: Annotated[bool, typer.Option("--no-follow", help="Only read: another process indexes.")] = False,
    config: ConfigOption = None,
) -> None:
    """Serve the API and the pages, following the chain in the background.

    Example: manowar-ledger serve --port 8000
    """
    import gc
    import logging
    import signal
    import socket
    from contextlib import ExitStack, closing

    import uvicorn

    from ledger.api.app import create_app
    from ledger.api.status import Timed
    from ledger.cli.follower import following
    from ledger.config import load_config
    from ledger.models.errors import BadInput
    from ledger.operations.logs import start_logging
    from ledger.store.database import Database
    from ledger.web.app import add_pages

    settings = load_config(config)
    start_logging(settings.log_format)
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.database_url)))
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = stack.enter_context(socket.create_server((host, port), family=family, backlog=2048))
        except OSError as error:
            raise BadInput(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
        if not no_follow:
            stack.enter_context(following(settings, database))
        else:
            database.require_current()
        app = add_pages(create_app(settings, database))
        gc.freeze()  # so that a collection never pauses requests to walk through all that was imported
        options = uvicorn.Config(
            Timed(app), log_config=None, log_level="warning", access_log=False, server_header=False,
            proxy_headers=False, timeout_graceful_shutdown=5,
        )  # fmt: skip
        server = uvicorn.Server(options)
        # Once it has stopped, uvicorn raises the signal again, which by default would skip all that is left to close.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        place = f"[{host}]" if ":" in host else host
        logging.getLogger(__name__).info("Serving on http://%s:%d", place, listener.getsockname()[1])
        server.run([listener])

"""Add the pages to the API's app."""

from collections import defaultdict

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ledger.api.problems import problem
from ledger.registry.search.titles import Titles
from ledger.web import agents, builder, overview, runs, search, transactions, verify, wallets, workflows
from ledger.web.visit import STATIC, TEMPLATES, Visit


def add_pages(app: FastAPI) -> FastAPI:
    for pages in (overview, search, agents, workflows, wallets, transactions, builder, verify, runs):
        app.include_router(pages.router)
    app.state.titles = defaultdict(Titles)
    app.mount("/static", StaticFiles(directory=STATIC))
    # Compiled now, so that no visitor waits for it.
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)

    @app.exception_handler(404)
    async def not_found(request: Request, error: HTTPException) -> Response:
        if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/"):
            return Visit(request).failure(404, "There is no page at this address.")
        return problem(404, str(error.detail), error.headers)

    return app

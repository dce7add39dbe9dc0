"""A parcel carrier's web API, which fails when it is told to. Lesson 18 calls it."""

from collections.abc import Awaitable, Callable
from threading import Condition
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

KEY = "pretend-key"
PAGE_SIZE = 3
_STATUSES = ["in_transit"] + ["late"] * 5 + ["delivered"] * 20
PARCELS = {
    f"P{number}": {
        "id": f"P{number}",
        "order": f"A{number}",
        "status": status,
        "depot": "Leeds",
        "driver_phone": "0113 496 0000",
    }
    for number, status in enumerate(_STATUSES, start=1001)
}

Fault = int | Literal["slow"]


class Carrier:
    """Serve `app`. `requests` and `bookings` record what reached it and what it did."""

    def __init__(self) -> None:
        self.requests: list[str] = []
        self.bookings: list[dict[str, str]] = []
        self._booking_by_key: dict[str, dict[str, str]] = {}
        self._faults: list[Fault] = []
        self._handled = Condition()
        self.app = FastAPI()
        self.app.middleware("http")(self._answer)
        self.app.get("/v1/account")(_account)
        self.app.get("/v1/parcels")(_page)
        self.app.get("/v1/parcels/{parcel_id}")(_parcel)
        self.app.post("/v1/parcels/{parcel_id}/returns", status_code=201)(self._book_return)

    def reset(self, *faults: Fault) -> None:
        """Forget all requests and bookings, and give each of the next requests one of these faults.

        With a status code, the carrier answers with that code and does nothing. With "slow", it
        does the work, and holds the answer back until the client has stopped waiting.
        """
        self.requests.clear()
        self.bookings.clear()
        self._booking_by_key.clear()
        self._faults = list(faults)

    def wait_for(self, count: int) -> None:
        """Wait until this many requests are handled. A client that gave up may be ahead of them."""
        with self._handled:
            if not self._handled.wait_for(lambda: len(self.requests) >= count, timeout=30):
                raise TimeoutError(f"The carrier got {len(self.requests)} of {count} requests.")

    async def _answer(
        self, request: Request, route: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        fault = self._faults.pop(0) if self._faults else None
        if isinstance(fault, int):
            response = _failure(fault)
        elif _has_key(request):
            response = await route(request)
        else:
            response = _failure(401)
        with self._handled:
            self.requests.append(f"{request.method} {request.url.path}")
            self._handled.notify_all()
        if fault == "slow":
            while (await request.receive())["type"] != "http.disconnect":
                pass
        # An idle connection could be closed just as a client uses it again, which is a real fault.
        response.headers["Connection"] = "close"
        return response

    async def _book_return(
        self, parcel_id: str, idempotency_key: Annotated[str | None, Header()] = None
    ) -> dict[str, str]:
        await _parcel(parcel_id)
        if idempotency_key in self._booking_by_key:
            return self._booking_by_key[idempotency_key]
        booking = {"id": f"R{len(self.bookings) + 1}", "parcel": parcel_id}
        self.bookings.append(booking)
        if idempotency_key:
            self._booking_by_key[idempotency_key] = booking
        return booking


def _has_key(request: Request) -> bool:
    in_header = request.headers.get("Authorization") == f"Bearer {KEY}"
    return in_header or request.query_params.get("key") == KEY


def _failure(status: int) -> Response:
    if status == 429:
        return JSONResponse({"detail": "Too many requests"}, status, {"Retry-After": "30"})
    return HTMLResponse(f"<html><h1>Error {status}</h1></html>", status)


async def _account() -> dict[str, Any]:
    return {"owner": "Maria", "bank_account": "0000 1234 5678", "unpaid_euros": 412}


async def _parcel(parcel_id: str) -> dict[str, str]:
    if parcel_id not in PARCELS:
        raise HTTPException(404, "No such parcel")
    return PARCELS[parcel_id]


async def _page(status: str, cursor: str = "") -> dict[str, Any]:
    ids = [id_ for id_, parcel in PARCELS.items() if parcel["status"] == status and id_ > cursor]
    page = ids[:PAGE_SIZE]
    return {"ids": page, "next_cursor": page[-1] if len(ids) > PAGE_SIZE else None}

"""The platforms' connections: what failed there, and what enforcement would have done."""

from fastapi import APIRouter, Response

from moderation.domain.deliveries import DeliveryStatus
from moderation.service.deliver.schedule import listing, retry_failed
from moderation.web.console.addresses import redirect
from moderation.web.console.render import Render
from moderation.web.console.visitors import Admin
from moderation.web.context import Service

router = APIRouter()


@router.get("/connections")
def connections(admin: Admin, service: Service, render: Render) -> Response:
    return render(
        "connections",
        connections=[
            connection
            for connection in service.connections.values()
            if admin.sees(connection.community)
        ],
        settings=service.settings.connections,
        failed=listing(service.database, admin, DeliveryStatus.FAILED),
        retried=listing(service.database, admin, DeliveryStatus.PENDING),
        watched=listing(service.database, admin, DeliveryStatus.WATCHED),
    )


@router.post("/connections")
def retry(admin: Admin, service: Service) -> Response:
    retry_failed(service.database, admin)
    return redirect("/connections")

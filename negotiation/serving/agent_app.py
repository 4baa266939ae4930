"""The agent endpoint as a Ray Serve application."""

from typing import Any

from ray import serve

from negotiation.runtime.applications import LIFECYCLE, end_with
from negotiation.runtime.ray_private import keep_replica_on_loopback
from negotiation.serving.agent_api import create_app
from negotiation.serving.service import Service

_SECONDS_TO_DRAIN = 30


@serve.ingress()
class _Ingress:
    def __init__(self, service: Service, job: str | None) -> None:
        self._service = service
        end_with(job)
        keep_replica_on_loopback()

    async def __serve_build_asgi_app__(self) -> Any:
        return create_app(self._service)


def agent_application(service: Service, job: str | None) -> Any:
    """The engines in the service's endpoints may be applications, which then become part of this one."""
    # Serve lets more through than the app takes, so that the overflow is refused in OpenAI's shape and never queued.
    options = LIFECYCLE | {
        "num_replicas": service.settings.replicas,
        "max_ongoing_requests": 2 * service.settings.max_requests + 64,
        "graceful_shutdown_timeout_s": _SECONDS_TO_DRAIN,
    }
    return serve.deployment(_Ingress, name="agents", **options).bind(service, job)

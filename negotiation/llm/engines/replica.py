"""The Serve replica that holds one model family on the transformers engine."""

import json
import logging
import os

from negotiation.config import EngineSettings
from negotiation.core.errors import UserError
from negotiation.llm.engines.families import ModelFamily
from negotiation.llm.engines.schema import ApiError, parse_request
from negotiation.runtime.cluster import BRIEF_SPINNING
from negotiation.runtime.orphans import end_with
from negotiation.runtime.ray_private import keep_replica_on_loopback

logger = logging.getLogger(__name__)


class ModelReplica:
    def __init__(self, family: ModelFamily, settings: EngineSettings, device: str, job: str | None) -> None:
        self._names = list(family.adapters)
        self._load_error: str | None = None
        end_with(job)
        keep_replica_on_loopback()
        _use_the_cores()
        from negotiation.llm.engines.local.chat import ChatModel

        # Serve answers a failed constructor with retries and a traceback, so the cause is kept for the caller.
        try:
            self._model = ChatModel(family, settings, device)
        except UserError as error:
            self._load_error = str(error)

    async def load_error(self) -> str | None:
        return self._load_error

    async def answer(self, body: bytes) -> tuple[int, str]:
        """The status and the JSON that answer a chat completions request."""
        try:
            return 200, json.dumps(await self._model.complete(parse_request(body, self._names)))
        except ApiError as error:
            return error.status, json.dumps(error.body)
        except Exception as error:
            logger.exception("A completion failed")
            failure = ApiError(500, self._load_error or f"The engine failed on this request: {error}")
            return 500, json.dumps(failure.body)


def _use_the_cores() -> None:
    """Ray limits an actor's threads to the CPUs that it reserved, which for a replica is one."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.update(BRIEF_SPINNING)
    import torch

    from negotiation.llm.engines.hardware import usable_cores

    torch.set_num_threads(usable_cores())

"""Typed settings, which import nothing heavy."""

from negotiation.config.data import DataSettings
from negotiation.config.models import EngineSettings, ModelSettings
from negotiation.config.search import SearchSettings
from negotiation.config.section import Section
from negotiation.config.settings import GenerationSettings, Settings, VoteSettings
from negotiation.config.training import DpoSettings, RewardSettings, TrainSettings, WarmupSettings

__all__ = [
    "DataSettings",
    "DpoSettings",
    "EngineSettings",
    "GenerationSettings",
    "ModelSettings",
    "RewardSettings",
    "SearchSettings",
    "Section",
    "Settings",
    "TrainSettings",
    "VoteSettings",
    "WarmupSettings",
]

"""Typed settings, which import nothing heavy."""

from negotiation.config.design import SearchSettings
from negotiation.config.models import EngineSettings, ModelSettings
from negotiation.config.section import Section
from negotiation.config.settings import DataSettings, GenerationSettings, Settings, VoteSettings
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

"""Typed settings, which import nothing heavy."""

from negotiation.config.data import DataSettings
from negotiation.config.section import Section
from negotiation.config.settings import (
    DpoSettings,
    EngineSettings,
    EvalSettings,
    GenerationSettings,
    ModelRoles,
    ModelSettings,
    ReflexionSettings,
    RewardSettings,
    SearchSettings,
    Settings,
    TrainSettings,
    VoteSettings,
    WarmupSettings,
)

__all__ = [
    "DataSettings",
    "DpoSettings",
    "EngineSettings",
    "EvalSettings",
    "GenerationSettings",
    "ModelRoles",
    "ModelSettings",
    "ReflexionSettings",
    "RewardSettings",
    "SearchSettings",
    "Section",
    "Settings",
    "TrainSettings",
    "VoteSettings",
    "WarmupSettings",
]

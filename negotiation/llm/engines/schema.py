"""The chat completions request, and errors in OpenAI's shape."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, field_validator, model_validator

Shape = TypeVar("Shape", bound=BaseModel)
Text = Annotated[str, Field(min_length=1)]

# Clients send these to override a server's defaults. Any value that would change the sampling is refused.
_NEUTRAL_VALUES = {
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "repetition_penalty": (1,),
    "min_p": (0,),
    "top_k": (0, -1),
    "stream": (False,),
}


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class WireMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)

    def for_template(self) -> dict[str, str]:
        return {"role": "system" if self.role == "developer" else self.role, "content": self.text}


class StructuredOutputs(BaseModel):
    model_config = ConfigDict(extra="forbid")

    choice: list[Text] = Field(min_length=1)


class TemplateOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    enable_thinking: bool = False


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str
    messages: list[WireMessage] = Field(min_length=1)
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    temperature: float = Field(default=1.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    n: int = Field(default=1, ge=1, le=128)
    seed: int | None = None
    stop: list[Text] = []
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    structured_outputs: StructuredOutputs | None = None
    chat_template_kwargs: TemplateOptions = TemplateOptions()
    user: str | None = None

    @property
    def thinking(self) -> bool:
        return self.chat_template_kwargs.enable_thinking

    @model_validator(mode="before")
    @classmethod
    def _without_idle_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            name: value
            for name, value in fields.items()
            if value is not None and value not in _NEUTRAL_VALUES.get(name, ())
        }

    @field_validator("stop", mode="before")
    @classmethod
    def _listed(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.continue_final_message and self.add_generation_prompt:
            raise ValueError("continue_final_message needs add_generation_prompt=false")
        if self.continue_final_message and (len(self.messages) < 2 or self.messages[-1].role != "assistant"):
            raise ValueError("continue_final_message needs the start of the assistant's reply to another message")
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs=true")
        return self


def parse_request(body: bytes, models: Collection[str]) -> ChatRequest:
    request = parsed(ChatRequest, body)
    require_model(request.model, models)
    return request


def parsed(shape: type[Shape], body: bytes) -> Shape:
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        problem = "this server does not support it" if first["type"] == "extra_forbidden" else first["msg"]
        raise ApiError(400, f"{field or 'request'}: {problem}", param=field or None) from error


def require_model(name: str, models: Collection[str]) -> None:
    if name not in models:
        message = f"The model `{name[:100]}` does not exist. This server has: {', '.join(models)}."
        raise ApiError(404, message, "model_not_found", "model")

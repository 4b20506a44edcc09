"""The keys of ``kind: embedding``."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from stream.settings import MonitorSettings, Names, Settings

if TYPE_CHECKING:
    from stream.monitors.base import Monitor

Encoded = Literal["text", "image", "audio"]
_DEFAULT_ENCODERS = {"text": "all-MiniLM-L6-v2", "image": "dinov2-small", "audio": "audio-mfcc"}


class EncoderChoice(Settings):
    """``all-MiniLM-L6-v2``, a folder, or ``{name: text-embedding-3-small, base_url: URL}``."""

    model_config = ConfigDict(extra="allow")
    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, dict) and "api_key" in value:
            raise ValueError("put the key in the environment variable OPENAI_API_KEY, not here")
        return {"name": value} if isinstance(value, str) else value


class EmbeddingSettings(MonitorSettings):
    changes_in_place: ClassVar[frozenset[str]] = MonitorSettings.changes_in_place | {
        "cache",
        "device",
        "media",
        "max_media_bytes",
    }

    kind: Literal["embedding"] = "embedding"
    text: str | None = None
    image: str | None = None
    audio: str | None = None
    vector: str | None = None
    fields: Names = Field(default_factory=list)
    encoder: EncoderChoice | None = None
    encoders: dict[Encoded, EncoderChoice] = Field(default_factory=dict)
    device: str = "auto"
    mask: bool = True
    media: str | None = None
    max_media_bytes: int = Field(10 * 2**20, ge=1)
    cache: int = Field(16_384, ge=0)
    types: dict[str, Literal["number", "category"]] = Field(default_factory=dict)
    train: Names = Field(default_factory=list)
    frozen: bool = False
    warm_up: int = Field(256, ge=32)
    reference_size: int = Field(4096, ge=256, le=16_384)
    refit_every: int = Field(32_768, ge=128)

    @model_validator(mode="after")
    def _check_media(self) -> Self:
        media = self.media_fields()
        if not media:
            raise ValueError("name the field to judge: one or more of text, image, audio, vector")
        if self.encoder and list(media) == ["vector"]:
            raise ValueError("a vector needs no encoder")
        for medium in self.encoders.keys() - media.keys():
            raise ValueError(f"encoders names one for {medium}, but there is no {medium} field")
        for name in self.types.keys() - set(self.fields):
            raise ValueError(f"types names {name!r}, which is not in fields")
        return self

    def media_fields(self) -> dict[str, str]:
        """The field of each medium that is judged."""
        named = {"text": self.text, "image": self.image, "audio": self.audio, "vector": self.vector}
        return {medium: name for medium, name in named.items() if name}

    def encoder_for(self, medium: Encoded) -> EncoderChoice:
        """`encoder` is for the first of text, image and audio that is judged."""
        own = self.encoder if medium == next(iter(self.media_fields())) else None
        return self.encoders.get(medium) or own or EncoderChoice(name=_DEFAULT_ENCODERS[medium])

    def scored_fields(self) -> list[str]:
        return [*self.media_fields().values(), *self.fields]

    def build(self) -> "Monitor":
        from stream.monitors.embedding.monitor import EmbeddingMonitor

        return EmbeddingMonitor(self)

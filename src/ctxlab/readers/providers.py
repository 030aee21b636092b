"""The hosted providers. A row here is a scheme, such as `groq:MODEL`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Provider:
    home: str
    """Its own address, the only one in a file that gets its usual key. Empty if it has none."""
    prefix: str
    """Begins its variables' names: PREFIX_API_KEY and PREFIX_BASE_URL."""
    api: Literal["chat", "messages"] = "chat"
    key_header: str = "Authorization"
    limit_name: str = "max_tokens"
    """What its own address calls the output limit."""
    takes_seed: bool = True
    address_suffix: str = "BASE_URL"


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI", limit_name="max_completion_tokens"),
    "anthropic": Provider(
        "https://api.anthropic.com", "ANTHROPIC", "messages", "x-api-key", takes_seed=False
    ),
    "azure": Provider("", "AZURE_OPENAI", key_header="api-key", address_suffix="ENDPOINT"),
    "deepseek": Provider("https://api.deepseek.com/v1", "DEEPSEEK"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI", takes_seed=False
    ),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ"),
    "mistral": Provider("https://api.mistral.ai/v1", "MISTRAL", takes_seed=False),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER"),
    "together": Provider("https://api.together.ai/v1", "TOGETHER"),
    "xai": Provider("https://api.x.ai/v1", "XAI"),
}

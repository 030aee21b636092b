"""The local Prefect and Ollama servers that ctxlab starts on demand."""

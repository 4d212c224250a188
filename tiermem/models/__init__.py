"""The LLM gateway and the embedders."""

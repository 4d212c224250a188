"""Finding memories: candidates, ranking, relevance and the context block."""

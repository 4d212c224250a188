"""The process that owns the embedder and ChromaDB, answers searches and drains the queue."""

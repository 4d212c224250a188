"""The plain way to search: import ChromaDB and its default model on every call.

usage: baseline.py MODEL_FOLDER STORE_FOLDER QUERY
"""

import os
import sys
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def default_model(folder: str) -> Any:
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2

    ONNXMiniLM_L6_V2.DOWNLOAD_PATH = folder
    return ONNXMiniLM_L6_V2()


def collection(model: str, folder: str) -> Any:
    import chromadb

    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    return client.get_or_create_collection("memory", embedding_function=default_model(model))


if __name__ == "__main__":
    found = collection(sys.argv[1], sys.argv[2]).query(query_texts=[sys.argv[3]], n_results=3)
    print("\n".join(found["documents"][0]))

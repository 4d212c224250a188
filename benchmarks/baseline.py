"""ChromaDB's default model, as a baseline for recall."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def default_model(folder: str) -> Any:
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2

    ONNXMiniLM_L6_V2.DOWNLOAD_PATH = folder
    return ONNXMiniLM_L6_V2()

"""One heavy import at a time.

ChromaDB, openai and huggingface_hub share packages whose modules import each other in circles. Two
threads that import them at once can each be handed a half-made module.
"""

import threading

IMPORTING = threading.RLock()

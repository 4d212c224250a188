"""Which project a working folder belongs to."""

import os
import re

from tiermem.errors import InputError
from tiermem.records import derived_id


def project_name(cwd: str) -> str:
    """The repository's name, and a hash that keeps two of one name apart."""
    try:
        root = parent = os.path.realpath(cwd)
    except ValueError:
        raise InputError("The working folder's name is not a path.") from None
    while parent not in (os.path.dirname(parent), os.path.expanduser("~")):
        if os.path.exists(os.path.join(parent, ".git")):
            root = parent
            break
        parent = os.path.dirname(parent)
    name = re.sub(r"[^\w.-]", "_", os.path.basename(root)[:60])
    return f"{name}-{derived_id(root)[:4]}"

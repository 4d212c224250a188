"""The hook of the plug-in, which has no environment until it has made one in the background.

Until then a hook only notes where the host keeps its transcript, and those are imported afterwards.
The environment is outside the plug-in's folders, so it outlasts updates and serves every host.
This file runs on whatever `python3` the host finds, and so uses the standard library alone.

usage: plugin.py HOST < EVENT, or plugin.py --set-up
"""

import os
import sys
import zlib

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
LAUNCHER = os.path.join(ROOT, "memory_manager.py")
REQUIREMENTS = os.path.join(ROOT, "requirements.txt")
DATA = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
HOME = os.path.join(DATA, "memory-manager", "plugin")
WAITING, LOG, FOLDER = (os.path.join(HOME, name) for name in ("waiting", "log", "folder"))
RETRY = 600  # seconds after a failure


def environment():
    """One for each list of requirements."""
    with open(REQUIREMENTS, "rb") as file:
        return os.path.join(HOME, f"environment-{zlib.crc32(file.read()):08x}")


def python():
    return os.path.join(environment(), "bin", "python")


def is_ready():
    return os.path.exists(os.path.join(environment(), "ready")) and os.path.exists(python())


def run_program(arguments):
    """In place of this process, and on the memory folder that the set-up has chosen."""
    with open(FOLDER, encoding="utf-8") as file:
        os.environ.setdefault("MEMORY_MANAGER_DIR", file.read())
    os.execv(python(), [python(), LAUNCHER, *arguments])


def start_set_up():
    import subprocess

    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    command = [sys.executable, os.path.realpath(__file__), "--set-up"]
    subprocess.Popen(command, cwd=HOME, start_new_session=True, **quiet)


def set_up():
    import fcntl
    import time

    with open(os.path.join(HOME, "lock"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if has_failed() and time.time() - os.path.getmtime(LOG) < RETRY:
            return
        with open(LOG, "w", encoding="utf-8", buffering=1) as log:
            try:
                if not is_ready():
                    install(log)
                    time.sleep(3)  # for a hook that has just found it not ready
                catch_up(log)
            except Exception as error:
                log.write(f"\nFailed: {error}\n")


def has_failed():
    if not os.path.exists(LOG):
        return False
    with open(LOG, encoding="utf-8", errors="replace") as log:
        return "\nFailed: " in log.read()


def install(log):
    import json
    import shutil
    import subprocess

    def run(*command):
        subprocess.run(command, stdout=log, stderr=log, check=True)

    shutil.rmtree(environment(), ignore_errors=True)
    newer = (shutil.which(f"python3.{minor}") for minor in range(14, 10, -1))
    base = sys.executable if sys.hexversion >= 0x030B0000 else next(filter(None, newer), None)
    if shutil.which("uv"):
        run("uv", "venv", "--python", base or "3.12", environment())
        run("uv", "pip", "install", "--compile-bytecode", "-p", python(), "-r", REQUIREMENTS)
    elif base:
        run(base, "-m", "venv", environment())
        run(python(), "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS)
    else:
        raise RuntimeError("it needs Python 3.11 or later, or uv, on the PATH")
    if not os.path.exists(FOLDER):  # the one that `install` would share with the other hosts
        asking = [python(), LAUNCHER, "install", "claude-code", "--dry-run", "--json"]
        chosen = json.loads(subprocess.run(asking, stdout=subprocess.PIPE, stderr=log).stdout)
        with open(FOLDER, "w", encoding="utf-8") as file:
            file.write(chosen["dir"])
    open(os.path.join(environment(), "ready"), "w").close()
    earlier = (os.path.join(HOME, name) for name in os.listdir(HOME) if "environment-" in name)
    for path in earlier:  # another host's copy of the plug-in may still use a recent one
        if path != environment() and os.path.getatime(path) < os.path.getmtime(LOG) - 30 * 86400:
            shutil.rmtree(path, ignore_errors=True)


def catch_up(log):
    """Import the sessions that went on meanwhile. That adds nothing which a hook has stored."""
    import subprocess

    with open(FOLDER, encoding="utf-8") as file:
        program = [python(), LAUNCHER, "--dir", os.environ.get("MEMORY_MANAGER_DIR") or file.read()]
    for name in os.listdir(WAITING):
        with open(os.path.join(WAITING, name), encoding="utf-8") as file:
            path = file.read()
        if os.path.isfile(path) and os.path.getsize(path):
            subprocess.run([*program, "import", path], stdout=log, stderr=log, check=True)
        os.unlink(os.path.join(WAITING, name))
    subprocess.run([*program, "init"], stdout=log, stderr=log)  # fetches the models


def wait_with(event):
    """No word of the turn is written here, as nothing could clean it yet."""
    os.makedirs(WAITING, 0o700, exist_ok=True)
    if path := event.get("transcript_path"):
        name = os.path.join(WAITING, f"{zlib.crc32(path.encode()):08x}")
        with open(name, "w", encoding="utf-8") as file:
            file.write(path)
    message = "memory-manager is setting itself up in the background. No turn is lost meanwhile."
    if has_failed():
        message = f"memory-manager could not set itself up, and will try again. See {LOG}"
    start_set_up()
    return {"systemMessage": message} if event.get("hook_event_name") == "SessionStart" else None


def main(host):
    if os.environ.get("MEMORY_MANAGER_OWN_CALL") or os.environ.get(
        "MEMORY_MANAGER_OFF", "0"
    ) not in ("", "0"):
        return
    if is_ready():
        if os.listdir(WAITING):
            start_set_up()
        run_program(["hook", host, "--plugin"])
    import json

    if output := wait_with(json.load(sys.stdin.buffer)):
        sys.stdout.write(json.dumps(output))


if __name__ == "__main__":
    os.umask(0o077)
    set_up() if sys.argv[1] == "--set-up" else main(sys.argv[1])

"""`ctxlab stop`."""

from ctxlab.servers.daemon import stop_all


def command() -> None:
    """Stop the local servers that ctxlab started."""
    stopped = stop_all()
    for name in stopped:
        print(f"Stopped the local {name} server.")
    if not stopped:
        print("No local server was running.")

"""`ctxlab stop`."""

from ctxlab.servers.daemon import stop_all


def command() -> None:
    """Stop the local servers that ctxlab started."""
    stopped = [f"Stopped the local {name} server." for name in stop_all()]
    print("\n".join(stopped) or "No local server was running.")

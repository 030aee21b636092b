"""`https://…`: as `http://…`."""

from ctxlab.pipelines.schemes.http import Spec

__all__ = ["Spec"]

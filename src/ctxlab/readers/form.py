"""The form of a wave's requests: where ctxlab's own defaults give way to what a server accepts."""

from ctxlab.records import Frozen


class RequestForm(Frozen):
    """With no field set, requests are as the frozen plan has them."""

    responses: bool = False
    """The model is served only by Responses."""
    limit_name: str | None = None
    max_tokens: int | None = None
    left_out: tuple[str, ...] = ()
    shortest_limit: int | None = 1
    """For canaries and probes. None gives them the full limit."""
    empty_system: bool = True

    @property
    def changes(self) -> list[str]:
        """Each difference from the defaults, in words."""
        said = {
            "Responses in place of Chat Completions": self.responses,
            **{f"no {name}": True for name in self.left_out},
            f"the output limit as {self.limit_name}": self.limit_name,
            f"an output limit of {self.max_tokens or 0:,}, as room to reason": self.max_tokens,
            f"probes of {self.shortest_limit} tokens": (self.shortest_limit or 1) > 1,
            "probes at the full limit": self.shortest_limit is None,
            "no empty system message": not self.empty_system,
        }
        return [words for words, holds in said.items() if holds]

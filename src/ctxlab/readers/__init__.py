"""Models and agents: backends send requests, drivers run attempts."""

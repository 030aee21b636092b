"""Long contexts and conversations: padding, turns, compaction, and what survives them."""

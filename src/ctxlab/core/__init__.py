"""The frozen records that every other layer shares."""

"""Deciding what is wrong, where and since when. No input or output."""

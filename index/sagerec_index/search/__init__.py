"""Finds items by what a person types: a title as they remember it, or a part of an id."""

"""The files of a version: ids, catalogue, titles, series and interactions."""

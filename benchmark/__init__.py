"""Measures tactus: beside other load generators, in a soak, and with many connections."""
